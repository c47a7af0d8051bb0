"""Sparse rows to and from the other forms that they take."""

from typing import Any

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.rows import offer_rows
from alswr.kernels.topk import EMPTY, Lists, unpacked
from alswr.parallel.partition import offsets, spans

_CACHED_ENTRIES = 1 << 15


def to_scipy(rows: SparseRows) -> Any:
    from scipy.sparse import csr_array  # slow to import, and most commands never need it

    return csr_array((rows.values, rows.columns, rows.starts), (len(rows), rows.width))


def from_scipy(matrix: Any) -> SparseRows:
    matrix = matrix.tocsr()
    matrix.sort_indices()
    return SparseRows(
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
        matrix.shape[1],
    )


def from_lists(lists: Lists, width: int) -> SparseRows:
    starts = offsets(np.count_nonzero(lists.heaps != EMPTY, axis=1))
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for first, last in spans(len(lists), _CACHED_ENTRIES // lists.top + 1):
        ids, scores = unpacked(lists.heaps[first:last])
        cells = np.sort(ids.astype(np.int64) << 32 | scores.view(np.uint32))
        cells, own = cells[cells >= 0], slice(starts[first], starts[last])
        columns[own], values[own] = cells >> 32, cells.astype(np.uint32).view(np.float32)
    return SparseRows(starts, columns, values, width)


def to_lists(rows: SparseRows, top: int) -> Lists:
    """Each row's `top` largest entries."""
    lists = Lists.empty(len(rows), top)
    offer_rows(rows.starts, rows.columns, rows.values, lists.heaps)
    return lists
