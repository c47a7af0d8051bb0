"""Sparse rows as sets of (row, column) cells."""

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.cells import copy_shared
from alswr.parallel.partition import spans_by_work
from alswr.parallel.threads import Threads

_CACHED_ENTRIES = 1 << 16


def holds(matrix: SparseRows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether the matrix has an entry in each of these cells."""
    cells = np.append(_cells(matrix.entry_rows(), matrix.columns), np.iinfo(np.int64).max)
    wanted = _cells(rows, columns)
    return cells[np.searchsorted(cells, wanted)] == wanted


def shared_entries(threads: Threads, pairs: SparseRows, matrix: SparseRows) -> np.ndarray:
    """Which entries of `pairs` a matrix of the same rows has too. It may be far the larger."""

    def of_block(span: tuple[int, int]) -> np.ndarray:
        block = pairs.block(*span)
        return holds(matrix.block(*span), block.entry_rows(), block.columns)

    found = threads.map(of_block, spans_by_work(matrix.starts, _CACHED_ENTRIES))
    return np.concatenate([np.zeros(0, bool), *found])


def values_at(matrix: SparseRows, cells: SparseRows) -> np.ndarray:
    """The matrix's value in each of these cells, or 0 where it has none."""
    found = np.zeros(len(cells.columns), np.float32)
    copy_shared(matrix.starts, matrix.columns, matrix.values, cells.starts, cells.columns, found)
    return found


def marked(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> SparseRows:
    """A matrix with ones in these cells, which may repeat and come in any order."""
    cells = np.sort(_cells(rows, columns))
    cells = cells[np.diff(cells, prepend=-1) > 0]
    starts = np.searchsorted(cells, np.arange(height + 1) << 32)
    return SparseRows(starts, cells.astype(np.int32), np.ones(len(cells), np.float32), width)


def with_cells(matrix: SparseRows, rows: np.ndarray, columns: np.ndarray) -> SparseRows:
    """The matrix's own cells and these, marked."""
    rows, columns = np.append(matrix.entry_rows(), rows), np.append(matrix.columns, columns)
    return marked(rows, columns, len(matrix), matrix.width)


def _cells(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows.astype(np.int64) << 32 | columns
