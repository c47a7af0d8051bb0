"""Mahout caps both sides of a matrix before it compares anything."""

import numpy as np

from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.data.sampling import sampled
from alswr.data.sparse import SparseRows
from alswr.neighbors.measures import without_zeros


def capped_columns(
    rows: SparseRows, row_ids: Ids, column_ids: Ids, caps: tuple[int, int], seed: int
) -> SparseRows:
    """Collective. This rank's columns, once rows and then columns are sampled down to the caps."""
    rows = _capped(without_zeros(rows), row_ids, caps[0], seed)
    columns = transpose(row_ids.group, rows, row_ids.partition, column_ids.partition)
    return _capped(columns, column_ids, caps[1], seed)


def _capped(rows: SparseRows, ids: Ids, cap: int, seed: int) -> SparseRows:
    group = ids.group
    if cap and (long := group.sum(np.count_nonzero(rows.counts > cap))):
        group.say(f"Counting a sample of {cap:,} for each of {long:,} ids that have more")
    return sampled(group.threads, rows, ids.partition.start, cap, seed % 2**63)
