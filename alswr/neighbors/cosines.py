"""Corrects cosines where float32's rounding would show: at 1, and at the threshold."""

import numpy as np

from alswr.data.conversions import to_scipy
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.kernels.topk import Lists
from alswr.neighbors.measures import SHORT_SUM, as_multiplied
from alswr.neighbors.options import NeighborOptions
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans_by_work

COSINES = ("cosine", "pearson")
_ROUND_VALUES = 1 << 21


def rounding(terms: np.ndarray | int = SHORT_SUM) -> np.ndarray:
    """The most that a float32 cosine of so many terms is off by."""
    return (np.asarray(terms) + 4) * 2.0**-23


def corrected(
    group: Group,
    lists: Lists,
    rows: SparseRows | np.ndarray,
    others: SparseRows | np.ndarray,
    options: NeighborOptions,
) -> Lists:
    """Collective. The lists, with the scores that just miss 1 or the threshold taken in float64."""
    ids, scores = lists.best_first()
    terms = rows.counts if isinstance(rows, SparseRows) else np.full(len(rows), rows.shape[1])
    most = np.minimum(terms, SHORT_SUM) if isinstance(rows, SparseRows) else terms
    reach = scores + rounding(most).astype(np.float32)[:, None]
    doubtful = np.zeros(scores.shape, bool)
    for target in map(np.float32, {1, options.threshold or 1}):
        doubtful |= (scores < target) & (reach >= target)
    askers, places = np.nonzero(doubtful)
    shards = group.partition(len(others))
    spans = spans_by_work(offsets(terms[askers]), _ROUND_VALUES)
    for turn in range(max(group.gather_all(len(spans)))):
        part = slice(*spans[turn]) if turn < len(spans) else slice(0)
        cells = askers[part], places[part]
        theirs = fetch_rows(group, shards, others, ids[cells])  # type: ignore[type-var]
        if len(theirs):
            mine = rows.take(cells[0]) if isinstance(rows, SparseRows) else rows[cells[0]]
            scores[cells] = _cosines(mine, theirs, options)
    if not len(askers) and np.abs(scores).max(where=ids >= 0, initial=0) <= 1:
        return lists
    return Lists.of(ids, scores.clip(-1, 1))


def _cosines(
    left: SparseRows | np.ndarray, right: SparseRows | np.ndarray, options: NeighborOptions
) -> np.ndarray:
    """Row by row."""

    def precise(rows: SparseRows | np.ndarray) -> np.ndarray:
        if isinstance(rows, SparseRows):
            return to_scipy(as_multiplied(rows, options.measure)).astype(np.float64)
        rows = rows.astype(np.float64)
        return rows - rows.mean(1, keepdims=True) if options.measure == "pearson" else rows

    x, y = precise(left), precise(right)
    return (x * y).sum(1) / np.sqrt((x * x).sum(1) * (y * y).sum(1))
