"""Finished lists as the table that callers get."""

import functools

import numpy as np
import polars as pl

from alswr.data.lookup import picked
from alswr.ranking.catalog import Catalog
from alswr.ranking.popular import FinishedLists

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
    user: pl.Series, item_ids: pl.Series, items: np.ndarray, scores: np.ndarray
) -> pl.DataFrame:
    """The same for one user's full list from the model, in fewer steps."""
    top = len(items)
    head = user.new_from_index(0, top).alias("user"), _ranks(top), picked("item", item_ids, items)
    return pl.DataFrame([*head, pl.Series("score", scores), _SOURCES.new_from_index(0, top)])


@functools.lru_cache(8)
def _ranks(top: int) -> pl.Series:
    return pl.Series("rank", np.arange(1, top + 1, dtype=np.int32))
