from os import PathLike
from typing import Any

from alswr.errors import InputError
from alswr.io.places import shown
from alswr.models.als import AlsModel
from alswr.models.cooccurrence import CooccurrenceModel
from alswr.models.file import open_model
from alswr.parallel.group import Group
from alswr.parallel.world import join


def load(path: Any, *, comm: Any = None, threads: int | None = None) -> Any:
    """Open a saved model of either kind, on any number of ranks."""
    return load_model(join(comm, threads), path)


def load_model(group: Group, path: Any) -> Any:
    """Collective."""
    with open_model(group, path) as file:
        kind = file.attribute("kind")
        for model in (AlsModel, CooccurrenceModel):
            if kind == model.kind:
                loaded = model.read(file)
                loaded.origin = file.nested("origin") if "origin" in file else None
                return loaded
    raise InputError(f"{shown(path)} is not a model: its kind is {kind}")


def as_model(model: Any, comm: Any, threads: int | None) -> Any:
    """Collective. A model as it is, or loaded from its path."""
    return load(model, comm=comm, threads=threads) if isinstance(model, str | PathLike) else model
