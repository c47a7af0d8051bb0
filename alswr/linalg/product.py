"""Products of a sparse matrix A, whose rows stay on their ranks, with dense blocks.

Only tables with a row for each column of A travel, so more rows add no traffic.
"""

import functools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import DTypeLike

from alswr.data.matrix import local_counts
from alswr.data.sparse import SparseRows
from alswr.kernels import sparse_dense
from alswr.kernels.shape import CACHE_LINE_BYTES, LANES, aligned_zeros, padded, padded_rows
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, even_work, offsets, spans

_BLOCK_FLOATS = 1 << 22
"""Each thread holds this much of A·X at a time, on the way to Aᵀ(A·X)."""
_COPIES_BYTES = 1 << 28
"""Threads add into tables of their own up to this size in all. Beyond it they share columns out."""
_CACHED_FLOATS = 1 << 16
_TASK_WORK = 1 << 22
"""Fewer products than this take less time than waking a thread."""

Adder = Callable[[int, int, int, int, np.ndarray], None]
"""add(first, last, low, high, table) adds the entries in these rows and these columns."""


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

        tasks = min(int(starts[-1] - starts[0]) * table.shape[1] // _TASK_WORK, 4 * threads.count)
        threads.map(run, even_work(starts, tasks) if tasks > 1 else [(0, len(out))])

    def column_sums(self, width: int, blocks: Iterable[tuple[int, int, Adder]]) -> np.ndarray:
        """A table with a row for each column, to which threads add this rank's entries.

        Each block is a span of rows and the function that adds them. It does not communicate.
        """
        rows, threads = self.rows, self.group.threads
        floats = width * self._sums.itemsize // 4
        copies = max(1, min(threads.count, _COPIES_BYTES // max(1, 4 * floats * rows.width)))
        ranges = [(0, rows.width)]
        if threads.count > copies:
            ranges = even_work(self._entries_before, -(-threads.count // copies))
        tables = [aligned_zeros(rows.width, floats).view(self._sums) for _ in range(copies)]
        for start, stop, add in blocks:
            shares = even_work(rows.starts[start : stop + 1], copies)
            tasks = [
                functools.partial(add, start + first, start + last, low, high, table)
                for (first, last), table in zip(shares, tables, strict=True)
                for low, high in ranges
                if first < last and low < high
            ]
            threads.map(lambda task: task(), tasks)

        def join(span: tuple[int, int]) -> None:
            for table in tables[1:]:
                tables[0][slice(*span)] += table[slice(*span)]

        if copies > 1:
            threads.map(join, spans(rows.width, max(1, _CACHED_FLOATS // max(1, floats))))
        return tables[0]

    def _summed(
        self, count: int, dense_rows: Callable[[int, int], np.ndarray], onto: Partition | None
    ) -> np.ndarray:
        rows = self.rows

        def block(start: int, stop: int) -> tuple[int, int, Adder]:
            dense = dense_rows(start, stop)

            def add(first: int, last: int, low: int, high: int, table: np.ndarray) -> None:
                entries = rows.starts[first : last + 1], rows.columns, rows.values
                sparse_dense.add_transposed(*entries, dense[first - start :], low, high, table)

            return start, stop, add

        blocks = (block(*span) for span in spans(len(rows), self._block_rows(count)))
        total = self.column_sums(padded(count), blocks)[:, :count]
        if self.group.size > 1:
            total = self.group.sum(total) if onto is None else self.group.sum_scattered(total, onto)
        if self._sums == np.float32 and count % LANES == 0:
            return total
        return padded_rows(total)[:, :count]

    def _block_rows(self, count: int) -> int:
        return self.group.threads.count * max(1, _BLOCK_FLOATS // max(LANES, padded(count)))

    @functools.cached_property
    def _entries_before(self) -> np.ndarray:
        return offsets(local_counts(self.rows))


def _as_table(dense: np.ndarray, rows: int) -> np.ndarray:
    """The block itself if the kernels can read it at full speed, and else a copy."""
    if dense.ndim != 2 or len(dense) != rows:
        raise ValueError(f"the dense block needs {rows} rows, but its shape is {dense.shape}")
    is_ready = dense.dtype == np.float32 and dense.flags.c_contiguous and dense.flags.writeable
    if is_ready and dense.shape[1] % LANES == 0 and dense.ctypes.data % CACHE_LINE_BYTES == 0:
        return dense
    return padded_rows(dense)
