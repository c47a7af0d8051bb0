from typing import Any

import polars as pl

from alswr.api.load import as_model


def explain(
    model: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> pl.DataFrame:
    """`model.explain`, for a model or the path of one."""
    return as_model(model, comm, threads).explain(**options)
