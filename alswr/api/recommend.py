from typing import Any

import polars as pl

from alswr.api.load import as_model


def recommend(
    model: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> pl.DataFrame:
    """Each user's best items, as `model.recommend` gives them.

    `model` is a path, or a model, which keeps its own ranks and threads.
    """
    return as_model(model, comm, threads).recommend(**options)
