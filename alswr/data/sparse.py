"""One rank's rows of a sparse matrix."""

from dataclasses import dataclass, replace

import numpy as np

from alswr.kernels import cells
from alswr.kernels.rows import copy_runs
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets


@dataclass(frozen=True)
class SparseRows:
    """Compressed rows. Within a row the columns ascend and do not repeat."""

    starts: np.ndarray
    """int64, from 0: row r's entries run from starts[r] up to starts[r + 1]."""
    columns: np.ndarray
    """int32."""
    values: np.ndarray
    """float32."""
    width: int

    @classmethod
    def empty(cls, rows: int, width: int) -> SparseRows:
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, "f4"), width)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    def entry_rows(self, first: int = 0) -> np.ndarray:
        """The row of each entry, numbering the rows from `first`."""
        return np.repeat(np.arange(first, first + len(self), dtype=np.int32), self.counts)

    def block(self, start: int, stop: int) -> SparseRows:
        """Consecutive rows, sharing this matrix's memory."""
        entries = slice(self.starts[start], self.starts[stop])
        starts = self.starts[start : stop + 1] - entries.start
        return SparseRows(starts, self.columns[entries], self.values[entries], self.width)

    def take(self, rows: np.ndarray) -> SparseRows:
        """A copy of the given rows, in the given order."""
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = offsets(counts)
        columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
        copy_runs(self.starts[rows], self.columns, starts, columns)
        copy_runs(self.starts[rows], self.values.view(np.int32), starts, values.view(np.int32))
        return SparseRows(starts, columns, values, self.width)

    def spread(self, places: np.ndarray) -> SparseRows:
        """These rows where a mask is true, and empty ones where it is false."""
        return self if places.all() else replace(self, starts=self.starts[offsets(places)])

    def gathered(self, group: Group) -> SparseRows:
        """Collective. Every rank's rows, in rank order."""
        if group.size == 1:
            return self
        counts, columns, values = map(group.allgatherv, (self.counts, self.columns, self.values))
        return SparseRows(offsets(counts), columns, values, self.width)

    def assign(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        """Overwrite the values in those of these cells that hold an entry."""
        rows, columns = (own.astype(np.int32, copy=False) for own in (rows, columns))
        cells.assign(self.starts, self.columns, self.values, rows, columns, values)

    def renumbered(self, numbers: np.ndarray, width: int, entries: int) -> SparseRows:
        """A copy under new column numbers. Those that get -1 go, which leaves so many entries."""
        starts = np.empty_like(self.starts)
        columns, values = np.empty(entries + 1, np.int32), np.empty(entries + 1, np.float32)
        own = self.starts, self.columns, self.values
        cells.select_columns(*own, numbers, starts, columns, values)
        return SparseRows(starts, columns[:-1], values[:-1], width)

    def where(self, keep: np.ndarray) -> SparseRows:
        """A copy with only the entries that the mask keeps."""
        return self.entries(np.flatnonzero(keep))

    def entries(self, kept: np.ndarray) -> SparseRows:
        """A copy with only the entries at these ascending places."""
        starts = np.searchsorted(kept, self.starts)
        return replace(self, starts=starts, columns=self.columns[kept], values=self.values[kept])
