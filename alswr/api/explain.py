from typing import Any

import numpy as np
import polars as pl

from alswr.api.load import as_model
from alswr.data.lookup import places_among
from alswr.io.options import ReadOptions
from alswr.ranking.catalog import Catalog


def explain(
    model: Any, *, items: Any = None, comm: Any = None, threads: int | None = None, **options: Any
) -> pl.DataFrame:
    """`model.explain`, for a model or the path of one, with the details of `items` beside it."""
    return explanation(as_model(model, comm, threads), items, **options)


def explanation(model: Any, items: Any, **options: Any) -> pl.DataFrame:
    """Collective."""
    table = model.explain(**options)
    if items is None:
        return table
    details = Catalog.read(model.group, items, ReadOptions(), model.item_ids())
    details = Catalog(details.table, np.append(details.rows, -1))  # for rows that are of no item
    numbers = places_among(model.item_ids(), table["item"])
    if "action" in table.columns:
        numbers[table["action"].ne_missing(model.primary).to_numpy()] = -1
    return details.beside(table, numbers)
