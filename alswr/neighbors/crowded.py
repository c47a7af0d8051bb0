"""Spares the pairs that meet only in a crowded column, such as that of a user with every item.

Candidates with the same values in the crowded columns rank in one order for every query that meets
them nowhere else, so only the first few, the leaders, can enter such a query's list. One product
meets the leaders, and another the pairs that share some other column. The lists stay exact.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from alswr.kernels.topk import EMPTY, Lists
from alswr.neighbors.cyclic import CyclicRows
from alswr.neighbors.measures import Measured, measure_rows
from alswr.neighbors.options import Measure, NeighborOptions
from alswr.neighbors.product import Product
from alswr.parallel.group import Group

_LEAST_PAIRS = 1 << 25
_MOST_COLUMNS = 16
# With negative values, meeting a leader elsewhere may lower its score, so it needs substitutes.
_SPARE_LEADERS = 15


def lists_around_crowded_columns(
    whole: Product, options: NeighborOptions, own: np.ndarray | None
) -> Lists:
    """Collective. `whole.lists()`, by a shorter way if there is one. No row lists its `own`."""
    group, queries, candidates = whole.group, whole.queries.measured, whole.candidates.measured
    columns = _crowded_columns(whole.asked * whole.offered.astype(np.float64))
    if not len(columns) or options.unsigned or (options.threshold or 0) < 0:
        return whole.lists()
    least = min(side.rows.values.min(initial=0) for side in (queries, candidates))
    spare = _SPARE_LEADERS if min(group.gather_all(least)) < 0 else 0
    while len(columns):
        offered = _split(group, candidates, columns)
        leaders = _leaders(offered, options.measure, options.top + 1 + spare)
        if 4 * np.count_nonzero(leaders) < whole.offered[columns[0]]:
            break
        columns = columns[: len(columns) // 2]
    else:
        return whole.lists()
    group.detail(f"Very full columns, which get a shorter way to the same lists: {len(columns)}")

    def lists(left: Measured, right: Measured, settings: NeighborOptions = options) -> Lists:
        cyclic = CyclicRows.of(group, left)
        others = cyclic if right is left else CyclicRows.of(group, right)
        return Product(cyclic, others, settings, own).lists()

    asked = offered if whole.symmetric else _split(group, queries, columns)
    others = lists(asked, offered).heaps
    others[leaders[others.astype(np.int32)]] = EMPTY
    found = lists(queries, candidates.only(group, leaders)).merged(Lists(others))
    if spare:
        sides = (
            measure_rows(group, side.rows, "count")
            for side in (asked, offered.only(group, leaders))
        )
        met = lists(next(sides), next(sides), NeighborOptions(top=spare + 1, measure="count"))
        unsure = np.count_nonzero(met.heaps != EMPTY, axis=1) > spare
        again = lists(queries.only(group, group.allgatherv(unsure.view(np.uint8)) > 0), candidates)
        found.heaps[unsure] = again.heaps[unsure]
    return found


def _crowded_columns(pairs: np.ndarray) -> np.ndarray:
    """The few that each make about as many pairs as all the others do, the largest first."""
    large = np.flatnonzero(pairs >= _LEAST_PAIRS)
    large = large[np.argsort(-pairs[large], kind="stable")[:_MOST_COLUMNS]]
    return large[4 * pairs[large] > pairs.sum() - pairs[large].sum()]


def _split(group: Group, table: Measured, columns: np.ndarray) -> Measured:
    """Collective. With these columns' values moved out of the rows."""
    place_of = np.full(table.rows.width, -1, np.int8)
    place_of[columns] = np.arange(len(columns))
    is_crowded = place_of[table.rows.columns] >= 0
    taken, rest = table.rows.where(is_crowded), table.rows.where(~is_crowded)
    values = np.zeros((len(taken), len(columns)), np.float32)
    values[taken.entry_rows(), place_of[taken.columns]] = taken.values
    counts, values = group.allgatherv(rest.counts), group.allgatherv(values)
    return replace(table, rows=rest, counts=counts, crowded=values)


def _leaders(table: Measured, measure: Measure, count: int) -> np.ndarray:
    """A mask of the first `count` rows for each pattern of values in the crowded columns."""
    rows = np.flatnonzero(table.crowded.any(axis=1))
    patterns, norms = table.crowded[rows], table.norms[rows]
    # For a given product every measure falls as the candidate's norm grows, or ignores it.
    order = np.zeros(len(rows)) if measure in ("dot", "count") else norms
    if measure in ("dot", "cosine", "pearson"):
        # These are in proportion to a lone value, so all such rows of a column can be ranked.
        is_lone = np.count_nonzero(patterns, axis=1) == 1
        strength = np.abs(patterns).sum(axis=1) / (1 if measure == "dot" else np.sqrt(norms))
        order = np.where(is_lone, -strength.astype(np.float32), order)
        patterns = np.where(is_lone[:, None], np.sign(patterns), patterns)
    frame = pl.DataFrame(patterns, orient="row")
    rank = pl.col("order").rank("ordinal").over(frame.columns)
    ranks = frame.with_columns(order=order).select(rank).to_series()
    leaders = np.zeros(len(table.norms), bool)
    leaders[rows[ranks.to_numpy() <= count]] = True
    return leaders
