"""Products of a sparse matrix A, whose rows stay on their ranks, with dense blocks.

Only tables with a row for each column of A travel, so more rows add no traffic.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from alswr.data.sparse import SparseRows
from alswr.kernels import grouping, sparse_dense
from alswr.kernels.shape import CACHE_LINE_BYTES, LANES, aligned_zeros, padded, padded_rows
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets, spans

_BLOCK_FLOATS = 1 << 22
"""Each thread holds this much of A·X at a time, on the way to Aᵀ(A·X)."""
_COPIES_BYTES = 1 << 28
"""Threads add into tables of their own up to this size in all. Beyond it they share columns out."""


class DistributedMatrix:
    """This rank's rows of A. Dense blocks have any number of columns, and results are float32.

    With float64 `sums`, rounding to float32 hides the order in which rows were added, in all but a
    rare last bit. Sums in float32 are quicker, and differ between layouts by their rounding.
    """

    def __init__(self, group: Group, rows: SparseRows, sums: DTypeLike = np.float64) -> None:
        self.group, self.rows, self._sums = group, rows, np.dtype(sums)

    def times(self, dense: np.ndarray) -> np.ndarray:
        """This rank's rows of A·X, given all of X. It does not communicate."""
        table = _as_table(dense, self.rows.width)
        out = aligned_zeros(len(self.rows), table.shape[1])
        self._multiply(0, table, out)
        return out[:, : dense.shape[1]]

    def transposed_times(self, dense: np.ndarray, onto: Partition | None = None) -> np.ndarray:
        """Collective. Aᵀ·Y, given this rank's rows of Y: whole, or this rank's block of `onto`."""
        table = _as_table(dense, len(self.rows))
        return self._summed(dense.shape[1], lambda start, stop: table[start:stop], onto)

    def gram_times(self, dense: np.ndarray, onto: Partition | None = None) -> np.ndarray:
        """Collective. Aᵀ(A·X), given all of X: whole, or this rank's block of `onto`."""
        table = _as_table(dense, self.rows.width)
        held = min(len(self.rows), self._block_rows(dense.shape[1]))
        scratch = aligned_zeros(held, table.shape[1])

        def image(start: int, stop: int) -> np.ndarray:
            self._multiply(start, table, scratch[: stop - start])
            return scratch[: stop - start]

        return self._summed(dense.shape[1], image, onto)

    def _multiply(self, first: int, table: np.ndarray, out: np.ndarray) -> None:
        rows, threads = self.rows, self.group.threads
        starts = rows.starts[first : first + len(out) + 1]

        def run(span: tuple[int, int]) -> None:
            own = starts[span[0] : span[1] + 1]
            sparse_dense.multiply(own, rows.columns, rows.values, table, out[slice(*span)])

        threads.map(run, _shares(starts, 4 * threads.count))

    def _summed(
        self, count: int, dense_rows: Callable[[int, int], np.ndarray], onto: Partition | None
    ) -> np.ndarray:
        rows, threads, width = self.rows, self.group.threads, padded(count)
        floats = width * self._sums.itemsize // 4
        copies = max(1, min(threads.count, _COPIES_BYTES // max(1, 4 * floats * rows.width)))
        ranges = [(0, rows.width)]
        if threads.count > copies:
            ranges = _shares(self._entries_before, -(-threads.count // copies))
        tables = aligned_zeros(copies, rows.width, floats).view(self._sums)
        for start, stop in spans(len(rows), self._block_rows(count)):
            starts, dense = rows.starts[start : stop + 1], dense_rows(start, stop)
            tasks = [
                (starts[a : b + 1], rows.columns, rows.values, dense[a:b], *columns, table)
                for (a, b), table in zip(_shares(starts, copies), tables, strict=True)
                for columns in ranges
            ]
            threads.map(lambda task: sparse_dense.add_transposed(*task), tasks)
        total = tables[0, :, :count]
        for table in tables[1:]:
            total += table[:, :count]
        if self.group.size > 1:
            total = self.group.sum(total) if onto is None else self.group.sum_scattered(total, onto)
        if self._sums == np.float32 and total.shape[1] == width and copies == 1:
            return total
        return padded_rows(total)[:, :count]

    def _block_rows(self, count: int) -> int:
        return self.group.threads.count * max(1, _BLOCK_FLOATS // max(LANES, padded(count)))

    @functools.cached_property
    def _entries_before(self) -> np.ndarray:
        counts = np.zeros(self.rows.width, np.int64)
        grouping.tally(self.rows.columns, 0, counts)
        return offsets(counts)


def _shares(before: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Exactly `count` spans of about equal work, given the work before each row."""
    cuts = before.searchsorted(np.linspace(before[0], before[-1], count + 1)).tolist()
    cuts[0], cuts[-1] = 0, len(before) - 1
    return [(cuts[n], cuts[n + 1]) for n in range(count)]


def _as_table(dense: np.ndarray, rows: int) -> np.ndarray:
    """The block itself if the kernels can read it at full speed, and else a copy."""
    if dense.ndim != 2 or len(dense) != rows:
        raise ValueError(f"the dense block needs {rows} rows, but its shape is {dense.shape}")
    is_ready = dense.dtype == np.float32 and dense.flags.c_contiguous and dense.flags.writeable
    if is_ready and dense.shape[1] % LANES == 0 and dense.ctypes.data % CACHE_LINE_BYTES == 0:
        return dense
    return padded_rows(dense)
