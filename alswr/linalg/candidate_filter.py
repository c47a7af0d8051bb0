"""What the lists of one request may hold."""

from dataclasses import dataclass, replace

import numpy as np

from alswr.data.cells import holds
from alswr.data.sparse import SparseRows


@dataclass(frozen=True)
class CandidateFilter:
    """A candidate must pass all three tests. Values in the sparse rows mean nothing."""

    top: int
    left_out: SparseRows
    """For each row, candidates that it must not get."""
    allowed: np.ndarray | None = None
    """A mask over the candidates, for all rows."""
    only: SparseRows | None = None
    """For each row, the only candidates that it may get."""

    def block(self, start: int, stop: int) -> CandidateFilter:
        if stop - start == len(self.left_out):
            return self
        only = None if self.only is None else self.only.block(start, stop)
        return replace(self, left_out=self.left_out.block(start, stop), only=only)

    def take(self, rows: np.ndarray) -> CandidateFilter:
        only = None if self.only is None else self.only.take(rows)
        return replace(self, left_out=self.left_out.take(rows), only=only)

    def permitted(self) -> SparseRows:
        """The cells that pass all three tests. Without `only`, that may be nearly all of them."""
        cells = self.only
        if cells is None:
            height, width = len(self.left_out), self.left_out.width
            columns = np.tile(np.arange(width, dtype=np.int32), height)
            cells = SparseRows(np.arange(height + 1) * width, columns, columns.view("f4"), width)
        keep = ~holds(self.left_out, cells.entry_rows(), cells.columns)
        if self.allowed is not None:
            keep &= self.allowed[cells.columns]
        return cells.where(keep)
