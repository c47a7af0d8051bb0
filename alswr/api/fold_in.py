from typing import Any

from alswr.api.load import as_model
from alswr.errors import InputError
from alswr.models.als import AlsModel
from alswr.models.folding import folded_in
from alswr.options.keywords import from_keywords
from alswr.options.reading import ReadOptions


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
