"""What the lists of one request may hold."""

from dataclasses import dataclass, replace

import numpy as np

from alswr.data.sparse import SparseRows


@dataclass(frozen=True)
class Limits:
    """A candidate must pass all three tests. Values in the sparse rows mean nothing."""

    top: int
    left_out: SparseRows
    """For each row, candidates that it must not get."""
    allowed: np.ndarray | None = None
    """A mask over the candidates, for all rows."""
    only: SparseRows | None = None
    """For each row, the only candidates that it may get."""

    def block(self, start: int, stop: int) -> "Limits":
        if stop - start == len(self.left_out):
            return self
        only = None if self.only is None else self.only.block(start, stop)
        return replace(self, left_out=self.left_out.block(start, stop), only=only)

    def take(self, rows: np.ndarray) -> "Limits":
        only = None if self.only is None else self.only.take(rows)
        return replace(self, left_out=self.left_out.take(rows), only=only)

    def permitted(self) -> SparseRows:
        """The entries of `only` that pass the other two tests."""
        assert self.only is not None
        keep = ~holds(self.left_out, self.only.entry_rows(), self.only.columns)
        if self.allowed is not None:
            keep &= self.allowed[self.only.columns]
        return self.only.where(keep)


def holds(matrix: SparseRows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether the matrix has an entry in each of these cells."""
    cells = np.append(_cells(matrix.entry_rows(), matrix.columns), np.iinfo(np.int64).max)
    wanted = _cells(rows, columns)
    return cells[np.searchsorted(cells, wanted)] == wanted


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
