"""The kinds of model, and opening a saved one of any kind."""

import importlib
from typing import Any

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.places import shown
from alswr.models.base import Model
from alswr.models.file import open_model
from alswr.models.file_tables import MISREAD, damaged
from alswr.parallel.group import Group

ENTRY_POINTS = "alswr.models"


# Each kind's class, or where it is, so that a command imports only the kind that it meets.
_KINDS: dict[str, Any] = {
    "als": "alswr.models.als.model:AlsModel",
    "cooccurrence": "alswr.models.cooccurrence.model:CooccurrenceModel",
    "hybrid": "alswr.models.hybrid.model:HybridModel",
    "svd": "alswr.models.svd.model:SvdModel",
}


def register[Kind: type[Model]](kind: Kind) -> Kind:
    """A class decorator that lets `load` open the files of a kind of model from outside alswr."""
    place = f"{kind.__module__}:{kind.__qualname__}"
    taken = _KINDS.get(kind.kind, place)
    if (taken if isinstance(taken, str) else f"{taken.__module__}:{taken.__qualname__}") != place:
        raise InputError(f"the kind {kind.kind!r} is taken; give {kind.__name__} another")
    _KINDS[kind.kind] = kind
    return kind


def kinds() -> list[str]:
    return list(_KINDS)


def load_model(
    group: Group,
    path: Place,
    *,
    only_factors: bool = False,
    skips_times: bool = False,
    skips_users: bool = False,
) -> Model:
    """Collective. Open a saved model. One that lacks a part must never reach a caller."""
    with open_model(group, path) as file:
        kind = _class_of(str(file.attribute("kind")), path)
        file.only_factors = only_factors and kind.scores_without_seen
        file.skips_times = skips_times or only_factors
        if skips_users and file.only_factors:
            file.nobody = group.share(0)
        try:
            model = kind.restored(file)
        except MISREAD as error:  # attributes are the same on all ranks, so all of them fail
            if isinstance(error, InputError) and error.file:
                raise
            raise damaged(path, repr(error)) from error
    model.lineage.note(path, file.stamp)
    sizes = f"{model.users.total:,} users and " * (file.nobody is None)
    sizes += f"{model.items.total:,} items"
    unread = "users' histories" if file.nobody is None else "users"
    skipped = f"; its {unread} are not needed, and were not read" * file.only_factors
    group.detail(f"{shown(path)} is a model of the kind {model.kind}, with {sizes}{skipped}")
    return model


def _class_of(kind: str, path: Place) -> type[Model]:
    if kind not in _KINDS:
        from importlib.metadata import entry_points

        for installed in entry_points(group=ENTRY_POINTS, name=kind):
            _KINDS[kind] = installed.value
    if kind not in _KINDS:
        raise InputError(
            f"{shown(path)} is not a model: its kind is {kind}, "
            f"and alswr knows {', '.join(_KINDS)}",
            file=shown(path),
        )
    if not isinstance(found := _KINDS[kind], str):
        return found
    module, _, name = found.partition(":")
    return getattr(importlib.import_module(module), name)
