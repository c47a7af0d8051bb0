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
        only = None if self.only is None else self.only.block(start, stop)
        return replace(self, left_out=self.left_out.block(start, stop), only=only)

    def take(self, rows: np.ndarray) -> "Limits":
        only = None if self.only is None else self.only.take(rows)
        return replace(self, left_out=self.left_out.take(rows), only=only)
