"""Finished lists as the table that callers get."""

import functools

import numpy as np
import polars as pl

from alswr.data.lookup import picked
from alswr.ranking.catalog import Catalog
from alswr.ranking.reordering import FinishedLists

_SOURCES = pl.Series("source", ["model", "popular"])


def lists_frame(
    users: pl.Series, item_ids: pl.Series, listed: FinishedLists, details: Catalog | None
) -> pl.DataFrame:
    taken = listed.ids >= 0
    rows, places = np.nonzero(taken)
    items = listed.ids[taken]
    if listed.from_model.sum() == len(items):
        sources = _SOURCES.new_from_index(0, len(items))
    else:
        sources = picked("source", _SOURCES, (places >= listed.from_model[rows]).view(np.uint8))
    frame = pl.DataFrame(
        [
            picked("user", users, rows),
            pl.Series("rank", (places + 1).astype(np.int32)),
            picked("item", item_ids, items),
            pl.Series("score", listed.scores[taken]),
            sources,
        ]
    )
    return frame if details is None else details.beside(frame, items)


def one_list_frame(
    user: pl.Series,
    item_ids: pl.Series,
    items: np.ndarray,
    scores: np.ndarray,
    details: Catalog | None,
) -> pl.DataFrame:
    """The same for one user's full list from the model, in fewer steps."""
    ranks, sources = _constant_columns(len(items))
    columns = [user.new_from_index(0, len(items)).alias("user"), ranks]
    columns += [picked("item", item_ids, items), pl.Series("score", scores), sources]
    return pl.DataFrame(columns if details is None else columns + details.columns_of(items))


@functools.lru_cache(8)
def _constant_columns(top: int) -> tuple[pl.Series, pl.Series]:
    return pl.Series("rank", np.arange(1, top + 1, dtype=np.int32)), _SOURCES.new_from_index(0, top)
