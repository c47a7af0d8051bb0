"""Sparse rows as sets of (row, column) cells."""

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.parallel.partition import spans_by_work


def holds(matrix: SparseRows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether the matrix has an entry in each of these cells."""
    cells = np.append(_cells(matrix.entry_rows(), matrix.columns), np.iinfo(np.int64).max)
    wanted = _cells(rows, columns)
    return cells[np.searchsorted(cells, wanted)] == wanted


def shared_entries(pairs: SparseRows, matrix: SparseRows) -> np.ndarray:
    """Which entries of `pairs` a matrix of the same rows has too. It may be far the larger."""
    found = np.zeros(len(pairs.columns), bool)
    for start, stop in spans_by_work(matrix.starts, 1 << 20):
        block, entries = pairs.block(start, stop), slice(*pairs.starts[[start, stop]])
        found[entries] = holds(matrix.block(start, stop), block.entry_rows(), block.columns)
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
