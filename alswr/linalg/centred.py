"""A dense or sparse matrix A, less its columns' means if asked, that is never formed whole."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from alswr.data.conversions import to_scipy
from alswr.data.sparse import SparseRows
from alswr.kernels.shape import aligned_zeros
from alswr.linalg import tall
from alswr.linalg.postings import runs
from alswr.linalg.product import DistributedMatrix
from alswr.linalg.rows import largest_value, square_lengths
from alswr.linalg.sparse_ridge import column_sums
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans
from alswr.parallel.threads import serial_blas

_BLOCK_FLOATS = 1 << 19
_STRIP = 48
"""So many columns of X go through a pass together. With more, fewer of its rows stay in cache."""


class CentredMatrix:
    """This rank's rows. Creating it and every method are collective.

    Products are those of A / unit, so that float32 can hold their squares.
    """

    def __init__(self, group: Group, rows: SparseRows | np.ndarray, centre: bool) -> None:
        largest = largest_value(group, rows)
        self.group, self.shards = group, group.partition(len(rows))
        self.height = self.shards.total
        self.unit = (
            1.0 if largest == 0 or 2**-10 < largest < 2**10 else 2 ** round(math.log2(largest))
        )
        self.is_sparse = isinstance(rows, SparseRows)
        if isinstance(rows, SparseRows) and self.unit != 1:
            values = (rows.values / np.float64(self.unit)).astype(np.float32)
            rows = SparseRows(rows.starts, rows.columns, values, rows.width)
        self._rows = rows
        self.width: int = rows.width if isinstance(rows, SparseRows) else rows.shape[1]
        self.columns = group.share(self.width)
        self.means: np.ndarray | None = None
        """In the data's units."""
        if centre and isinstance(rows, SparseRows):
            sums = column_sums(runs(rows, slice(None)), rows.width)
            self.means = group.sum(sums) * (self.unit / self.height)
        elif centre:
            sums = self._summed(lambda block: block.sum(0), np.float64)
            self.means = sums * (self.unit / self.height)

    def total_squares(self) -> float:
        """The sum of all squared singular values, in the data's units."""
        if not isinstance(self._rows, SparseRows):
            return self._summed(lambda block: np.vdot(block, block), np.float64) * self.unit**2
        total = self.group.sum(square_lengths(self._rows).sum()) * self.unit**2
        return total if self.means is None else max(total - self.height * (self.means**2).sum(), 0)

    def gramian(self) -> np.ndarray:
        """AᵀA in float64."""
        return self._summed(lambda block: block.T @ block, np.float64)

    def gram_times(self, dense: np.ndarray) -> np.ndarray:
        """This rank's block of the `columns` of Aᵀ(A·X), given all of X."""
        own = self.columns.own
        if not isinstance(self._rows, SparseRows):
            whole = self._summed(lambda block: block.T @ (block @ dense), np.float32)
            return whole[own].astype(np.float32)
        matrix = DistributedMatrix(self.group, self._rows, np.float32)
        strips = (dense[:, start:stop] for start, stop in spans(dense.shape[1], _STRIP))
        product = np.hstack([matrix.gram_times(strip, self.columns) for strip in strips])
        if self.means is not None:
            means = (self.means / self.unit).astype(np.float32)[own, None]
            along = tall.inner(self.group, [means], dense[own])
            tall.combined(self.group, [means], -self.height * along, product)
        return product

    def transposed_times(self, dense: np.ndarray) -> np.ndarray:
        """All of Aᵀ·Y, given this rank's rows of Y. Only for sparse rows."""
        assert isinstance(self._rows, SparseRows)
        product = DistributedMatrix(self.group, self._rows, np.float32).transposed_times(dense)
        if self.means is not None:
            sums = self.group.sum(dense.sum(0, np.float64))
            product -= np.outer(self.means / self.unit, sums)
        return product

    def times(self, dense: np.ndarray) -> np.ndarray:
        """This rank's rows of A·X, given all of X. For dense rows it has the precision of X."""
        if isinstance(self._rows, SparseRows):
            product = DistributedMatrix(self.group, self._rows).times(dense)
            if self.means is not None:
                product -= (self.means / self.unit @ dense).astype(np.float32)
            return product
        out = aligned_zeros(len(self._rows), dense.shape[1])

        def fill(run: slice) -> None:
            for own in self._blocks(run):
                out[own] = self._dense(own, dense.dtype) @ dense

        tall.over_blocks(self.group, len(out), fill)
        return out

    def _summed(self, term: Callable[[np.ndarray], np.ndarray], dtype: type) -> np.ndarray:
        """Over all ranks' rows, in dense blocks. Each thread keeps one sum."""
        threads, rows = self.group.threads, len(self._rows)

        def part(thread: int) -> np.ndarray:
            share = Partition.even(rows, thread, threads.count)
            total = np.array(term(self._dense(slice(0, 0), dtype)), np.float64)
            for own in self._blocks(share.own):
                total += term(self._dense(own, dtype))
            return total

        with serial_blas():
            return self.group.sum(sum(threads.map(part, range(threads.count))))

    def _blocks(self, run: slice) -> list[slice]:
        cuts = spans(run.stop - run.start, max(_BLOCK_FLOATS // self.width, 256))
        return [slice(run.start + start, run.start + stop) for start, stop in cuts]

    def _dense(self, own: slice, dtype: DTypeLike) -> np.ndarray:
        if isinstance(self._rows, SparseRows):
            block = to_scipy(self._rows.block(own.start, own.stop)).toarray().astype(dtype)
            return block if self.means is None else block - self.means / self.unit
        block = self._rows[own] if self.means is None else self._rows[own] - self.means
        return np.asarray(block if self.unit == 1 else block / np.float64(self.unit), dtype)
