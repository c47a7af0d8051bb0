"""Sparse rows as points. Their centroids are dense."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alswr.clustering.points import Pairs, Points, Scaling
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.kernels.kmeans import sparse
from alswr.kernels.kmeans.sums import move_sparse
from alswr.kernels.shape import aligned_zeros, padded, padded_rows
from alswr.linalg.product import DistributedMatrix
from alswr.linalg.rows import largest_value, shared_rows, square_lengths
from alswr.parallel.group import Group
from alswr.parallel.memory import memory_per_rank, readable_bytes
from alswr.parallel.partition import spans, spans_by_work

_BLOCK_FLOATS = 1 << 22
_TASK_ENTRIES = 1 << 18
# This rank's sums, all ranks' sums, and the centroids before and after.
_CELL_BYTES = 8 + 8 + 4 + 4


@dataclass(frozen=True)
class Columns:
    """Centroids as the columns of a padded table, and their squared lengths."""

    table: np.ndarray
    squares: np.ndarray

    def __len__(self) -> int:
        return len(self.squares)


class SparsePoints(Points):
    @classmethod
    def of(
        cls, group: Group, rows: SparseRows, weights: np.ndarray | None, is_spherical: bool
    ) -> SparsePoints:
        """Collective."""
        scaling = Scaling.of(0.0, largest_value(group, rows), is_spherical)
        if scaling.unit != 1:
            rows = replace(rows, values=(rows.values / np.float64(scaling.unit)).astype(np.float32))
        return cls(group, rows, rows.width, weights, scaling)

    def check_memory(self, count: int) -> None:
        needed, held = _CELL_BYTES * count * self.width, memory_per_rank(self.group)
        if needed > held:
            raise InputError(
                f"{count:,} centroids over {self.width:,} columns take {readable_bytes(needed)}, "
                f"and a rank has {readable_bytes(held)}; lower --clusters, or reduce the rows "
                "with svd and cluster that model"
            )

    def resolution(self) -> np.ndarray:
        return self._lengths * (self.rows.counts + 4) * 2.0**-22

    def sample(self, rows: np.ndarray) -> Points:
        return SparsePoints(self.group, self.rows.take(rows), self.width, None, self.scaling)

    def at(self, numbers: np.ndarray) -> Columns:
        rows = shared_rows(self.group, self.shards, self.rows, numbers)
        table = aligned_zeros(self.width, padded(len(rows)))
        table[rows.columns, rows.entry_rows()] = rows.values
        return Columns(table, square_lengths(rows))

    def centroids(self, matrix: np.ndarray) -> Columns:
        return _scaled(np.ascontiguousarray(self.scaling.applied(matrix).T), np.ones(len(matrix)))

    def matrix(self, centroids: Columns) -> np.ndarray:
        return centroids.table[:, : len(centroids)].T * np.float32(self.scaling.unit)

    def replaced(self, centroids: Columns, which: np.ndarray, others: Columns) -> Columns:
        table, squares = padded_rows(centroids.table), centroids.squares.copy()
        table[:, which], squares[which] = others.table[:, : len(others)], others.squares
        return Columns(table, squares)

    def assigner(self, count: int) -> Callable[[Columns], np.ndarray]:
        def assign(centroids: Columns) -> np.ndarray:
            labels, halves = np.empty(len(self), np.int32), (centroids.squares / 2).astype("f4")
            for rows, dots in self._dots(centroids):
                sparse.choose(dots, halves, labels[rows])
            return labels

        return assign

    def squares(self, centroids: Columns, labels: np.ndarray) -> np.ndarray:
        out, rows = np.empty(len(self)), self.rows

        def run(span: tuple[int, int]) -> None:
            own, entries = slice(*span), (rows.starts[span[0] :], rows.columns, rows.values)
            sparse.measure(entries, centroids.table, centroids.squares, labels[own], out[own])

        self.group.threads.map(run, spans_by_work(rows.starts, _TASK_ENTRIES))
        return out

    def closer(self, centroids: Columns, limits: np.ndarray) -> Pairs:
        """Distances come from float32 products, so an equal row may be a rounding error away."""
        parts = []
        for own, dots in self._dots(centroids):
            squares = dots[:, : len(centroids)] * np.float32(-2) + centroids.squares.astype("f4")
            squares += self._lengths[own, None]
            rows, places = np.nonzero(squares < limits[own, None].astype(np.float32))
            parts.append((rows + own.start, places, np.maximum(squares[rows, places], 0)))
        rows, places, squares = map(np.concatenate, zip(*parts, strict=True))
        return Pairs(rows.astype(np.int32), places.astype(np.int32), squares)

    def zero_sums(self, count: int) -> np.ndarray:
        return np.zeros((self.width, count), np.int64)

    def move(
        self, sums: np.ndarray, moved: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> None:
        entries = self.rows.starts, self.rows.columns, self.rows.values
        move_sparse(entries, self.scale, (moved, before, after, self.weights), sums)

    def means(self, sums: np.ndarray, masses: np.ndarray, is_spherical: bool) -> Columns:
        factors = 1 / (self.scale * np.maximum(masses, 1))
        means = _scaled(sums, factors)
        if not is_spherical:
            return means
        return _scaled(sums, factors / np.sqrt(np.where(means.squares > 0, means.squares, 1)))

    @cached_property
    def _lengths(self) -> np.ndarray:
        return square_lengths(self.rows).astype(np.float32)

    def _dots(self, centroids: Columns) -> Iterator[tuple[slice, np.ndarray]]:
        step = _BLOCK_FLOATS // centroids.table.shape[1] + 1
        for span in list(spans(len(self), step)) or [(0, 0)]:
            block = DistributedMatrix(self.group, self.rows.block(*span))
            yield slice(*span), block.times(centroids.table)


def _scaled(sums: np.ndarray, factors: np.ndarray) -> Columns:
    columns = Columns(aligned_zeros(len(sums), padded(len(factors))), np.zeros(len(factors)))
    sparse.scale_columns(sums, factors, columns.table, columns.squares)
    return columns
