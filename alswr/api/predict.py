from typing import Any

import polars as pl

from alswr.api.load import as_model


def predict(
    model: Any, pairs: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> pl.DataFrame:
    """`model.predict`, for a model or the path of one."""
    return as_model(model, comm, threads, only_factors=True).predict(pairs, **options)
