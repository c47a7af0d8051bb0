from os import PathLike
from typing import Any

from alswr.errors import InputError
from alswr.io.places import shown
from alswr.models.als.model import AlsModel
from alswr.models.base import Model
from alswr.models.cooccurrence.model import CooccurrenceModel
from alswr.models.file import open_model
from alswr.parallel.group import Group
from alswr.parallel.world import join


def load(path: Any, *, comm: Any = None, threads: int | None = None) -> Any:
    """Open a saved model of either kind, on any number of ranks."""
    return load_model(join(comm, threads), path)


def load_model(group: Group, path: Any, *, only_factors: bool = False) -> Any:
    """Collective. `only_factors` skips an ALS model's seen items, which are most of its file.

    Such a model is for one answer that needs none of them, and must never reach a caller.
    """
    loaded: Model
    with open_model(group, path) as file:
        kind = file.attribute("kind")
        if kind == AlsModel.kind:
            loaded = AlsModel.read(file, only_factors=only_factors)
        elif kind == CooccurrenceModel.kind:
            loaded = CooccurrenceModel.read(file)
        else:
            raise InputError(f"{shown(path)} is not a model: its kind is {kind}")
        loaded.origin = file.nested("origin") if "origin" in file else None
    return loaded


def as_model(model: Any, comm: Any, threads: int | None, *, only_factors: bool = False) -> Any:
    """Collective. A model as it is, or loaded from its path."""
    if isinstance(model, str | PathLike):
        return load_model(join(comm, threads), model, only_factors=only_factors)
    return model
