"""The table of predictions for given pairs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.batch import in_input_order
from alswr.data.lookup import id_series, places_among
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.parallel.partition import spans
from alswr.ranking.recommender import Recommender
from alswr.ranking.unknown import show_unknown

_ROUND_PAIRS = 1 << 21

Estimator = Callable[..., tuple[np.ndarray, np.ndarray]]
"""It takes users and items, and then their times if its model `uses_times`."""


def uses_times(model: Recommender) -> bool:
    """Whether a prediction depends on when the item is rated."""
    return bool(getattr(model, "time_weights", None))


def read_pairs(model: Recommender, pairs: Any, reading: ReadOptions) -> pl.DataFrame:
    """Collective. This rank's users and items, and any times that the model has a use for."""
    group = model.group
    pairs = _pairs_frame(pairs) if isinstance(pairs, list | tuple) else pairs
    reading = reading if reading.names_actions else replace(reading, action_col="none")
    # Predictions are matched to the pairs by their order, so no row may be skipped.
    rows = replace(read_ratings(group, pairs, reading, model.known()), skips_guests=False)
    return in_input_order(group, rows, ("user", "item", "time")[: 2 + uses_times(model)])


def predicted(model: Recommender, estimate: Estimator, table: pl.DataFrame) -> pl.DataFrame:
    """Collective. The table of user, item, prediction, known for what `read_pairs` gave."""
    group, item_ids, parts = model.group, model.all_item_ids(), []
    unknown = np.zeros((2, len(table)), bool)
    if uses_times(model):
        has_times = "time" in table.columns
        group.detail(
            "Time effects are " + ("added" if has_times else "left out, for lack of times")
        )
    for start, stop in spans(max(group.gather_all(len(table))), _ROUND_PAIRS):
        block = table[start:stop]
        users = _numbers(block["user"], model.users.numbers)
        items = _numbers(block["item"], lambda ids: places_among(item_ids, ids))
        unknown[:, start:stop] = users < 0, items < 0
        scores, known = estimate(users, items, *(own.to_numpy() for own in block[:, 2:]))
        parts.append(
            block[:, :2].with_columns(prediction=pl.Series(scores), known=pl.Series(known))
        )
    found = pl.concat(parts)
    for role, is_unknown in zip(("user", "item"), unknown, strict=True):
        show_unknown(group, f"Unknown {role}s", table[role], is_unknown)
    known_pairs, pairs = group.sum(np.array([found["known"].sum(), len(found)]))
    group.detail(f"{pairs - known_pairs:,} of {pairs:,} predictions are fallbacks")
    return found


def _numbers(ids: pl.Series, look_up: Callable[[pl.Series], np.ndarray]) -> np.ndarray:
    """Looking up each different id once is several times faster than a search for every row."""
    distinct = ids.unique()
    numbers = pl.Series(look_up(distinct))
    return ids.replace_strict(distinct, numbers, return_dtype=pl.Int32).to_numpy(writable=True)


def _pairs_frame(pairs: list | tuple) -> pl.DataFrame:
    if not all(isinstance(pair, list | tuple) and len(pair) >= 2 for pair in pairs):
        raise InputError("give the pairs as [(user, item), ...]")
    return pl.DataFrame(
        {name: id_series([pair[n] for pair in pairs]) for n, name in enumerate(("user", "item"))}
    )
