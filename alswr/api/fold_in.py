from typing import Any

from alswr.api.load import as_model
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.models.als.folding import folded_in
from alswr.models.als.model import AlsModel
from alswr.settings import from_keywords


def fold_in(
    model: Any, data: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> AlsModel:
    """A copy of an ALS model, or of the one at a path, that also knows the rows in `data`."""
    return fold_into(as_model(model, comm, threads), data, *from_keywords(options, ReadOptions))


def fold_into(model: Any, data: Any, reading: ReadOptions) -> AlsModel:
    """Collective."""
    if not isinstance(model, AlsModel):
        raise InputError("fold-in needs an ALS model; for a fresh user try recommend --history")
    return folded_in(model, data, reading)
