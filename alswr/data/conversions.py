"""Sparse rows to and from the other forms that they take."""

from typing import Any

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.rows import offer_rows
from alswr.kernels.topk import Lists
from alswr.parallel.partition import offsets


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
    ids, scores = lists.best_first()
    cells = np.sort(ids.astype(np.int64) << 32 | scores.view(np.uint32))
    taken = cells >= 0
    cells = cells[taken]
    values = cells.astype(np.uint32).view(np.float32)
    return SparseRows(offsets(taken.sum(1)), (cells >> 32).astype(np.int32), values, width)


def to_lists(rows: SparseRows, top: int) -> Lists:
    """Each row's `top` largest entries."""
    lists = Lists.empty(len(rows), top)
    offer_rows(rows.starts, rows.columns, rows.values, lists.heaps)
    return lists
