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

    def block(self, start: int, stop: int) -> "CandidateFilter":
        if stop - start == len(self.left_out):
            return self
        only = None if self.only is None else self.only.block(start, stop)
        return replace(self, left_out=self.left_out.block(start, stop), only=only)

    def take(self, rows: np.ndarray) -> "CandidateFilter":
        only = None if self.only is None else self.only.take(rows)
        return replace(self, left_out=self.left_out.take(rows), only=only)

    def permitted(self) -> SparseRows:
        """The entries of `only` that pass the other two tests."""
        assert self.only is not None
        keep = ~holds(self.left_out, self.only.entry_rows(), self.only.columns)
        if self.allowed is not None:
            keep &= self.allowed[self.only.columns]
        return self.only.where(keep)
