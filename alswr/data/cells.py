"""Sparse rows as sets of (row, column) cells."""

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.cells import copy_shared
from alswr.parallel.partition import spans_by_work
from alswr.parallel.threads import Threads

_CACHED_ENTRIES = 1 << 16


def holds(matrix: SparseRows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether the matrix has an entry in each of these cells."""
    cells = np.append(cell_keys(matrix.entry_rows(), matrix.columns), np.iinfo(np.int64).max)
    wanted = cell_keys(rows, columns)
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
    (cells := cell_keys(rows, columns)).sort()
    if (is_repeat := cells[1:] == cells[:-1]).any():
        cells = cells[np.append(True, ~is_repeat)]
    starts = np.searchsorted(cells, np.arange(height + 1) << 32)
    return SparseRows(starts, cells.astype(np.int32), np.ones(len(cells), np.float32), width)


def with_cells(matrix: SparseRows, rows: np.ndarray, columns: np.ndarray) -> SparseRows:
    """The matrix's own cells and these, marked."""
    if len(matrix.columns) + len(rows) <= _CACHED_ENTRIES:
        return _with_few_cells(matrix, rows, columns)
    added = marked(rows, columns, len(matrix), matrix.width)
    starts = matrix.starts - matrix.starts[0] + added.starts
    united, count = np.empty(starts[-1], np.int32), 0
    for first, last in list(spans_by_work(starts, _CACHED_ENTRIES)):  # to need little more memory
        new = added.block(first, last)
        both = _with_few_cells(matrix.block(first, last), new.entry_rows(), new.columns)
        starts[first : last + 1] = count + both.starts
        united[count : starts[last]], count = both.columns, starts[last]
    del added
    return SparseRows(starts, united[:count], np.ones(count, np.float32), matrix.width)


def _with_few_cells(matrix: SparseRows, rows: np.ndarray, columns: np.ndarray) -> SparseRows:
    rows, columns = np.append(matrix.entry_rows(), rows), np.append(matrix.columns, columns)
    return marked(rows, columns, len(matrix), matrix.width)


def cell_keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """One integer for each cell, which sorts by row and then by column."""
    cells = rows.astype(np.int64)
    cells <<= 32
    cells |= columns
    return cells
