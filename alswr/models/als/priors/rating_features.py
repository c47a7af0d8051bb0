"""The features that the ratings themselves give: who rated what, and how many did."""

from dataclasses import replace

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets

ANY_LENGTH = 2**31 - 1
_FEW_RATERS = 40
"""Fewer say little of an item. Trusting them would fill the lists with items of one top rating."""
_ENOUGH_ENTRIES, _SHARE_OF_ENTRIES = 2_000_000, 0.1


def longest_rows(group: Group, rows: SparseRows, item_counts: np.ndarray) -> tuple[int, int]:
    """Collective. The most ratings that a user, and an item, may have and still get features.

    Long rows hold most of large data and need no prior, so leaving them out saves most of the cost.
    """

    def longest(lengths: np.ndarray, heights: np.ndarray) -> int:
        order = np.argsort(lengths, kind="stable")
        entries = np.cumsum(lengths[order] * heights[order])
        beyond = lengths[order][entries > max(_ENOUGH_ENTRIES, _SHARE_OF_ENTRIES * entries[-1])]
        return int(beyond[0]) - 1 if len(beyond) else ANY_LENGTH

    of_users = np.concatenate(group.gather_all(np.unique(rows.counts, return_counts=True)), axis=1)
    return longest(*of_users), longest(*np.unique(item_counts, return_counts=True))


def rated_features(rows: SparseRows, longest: int) -> SparseRows:
    """Of users: their items, in rows of unit length."""
    if rows.counts.max(initial=0) > longest:
        rows = rows.where(np.repeat(rows.counts <= longest, rows.counts))
    return replace(rows, values=np.repeat(_shares(rows.counts), rows.counts))


def rater_features(rows: SparseRows, item_counts: np.ndarray, longest: int) -> SparseRows:
    """Of items, but by user: their raters."""
    if item_counts.max(initial=0) > longest:
        rows = rows.where((item_counts <= longest)[rows.columns])
    return replace(rows, values=_shares(item_counts + _FEW_RATERS)[rows.columns])


def count_features(counts: np.ndarray, usual: float) -> SparseRows:
    """Of items: a constant, and the logarithm of their ratings, as popular ones are liked more."""
    used = counts[counts > 0]
    values = np.column_stack([np.ones(len(used)), np.log(used / usual)]).astype(np.float32)
    columns = np.tile(np.arange(2, dtype=np.int32), len(used))
    return SparseRows(offsets(2 * (counts > 0)), columns, values.ravel(), 2)


def _shares(counts: np.ndarray) -> np.ndarray:
    return (np.maximum(counts, 1) ** -0.5).astype(np.float32)
