"""Fits one side's vectors by their features: prior = Σ features · loadings, over blocks of them.

It minimises Σ weight·|vector − prior|² + Σ ridge·|loadings|² by conjugate gradient. Tables here
are wide: a bias is one more column after the factors, and its rows all weigh 1.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.als import loadings as kernels
from alswr.kernels.shape import aligned_zeros, padded
from alswr.linalg.factors import Factors
from alswr.linalg.product import DistributedMatrix
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans

_TASK_ROWS = 1 << 13
_NOTHING = np.zeros(0, np.float32)


class Block:
    """Features that stay with their rows. Every rank has all the loadings."""

    is_sharded = False

    def __init__(self, group: Group, rows: SparseRows) -> None:
        self.group, self.matrix = group, DistributedMatrix(group, rows)
        self.partition = group.share(rows.width)
        self.ridge = 0.0, 0.0
        """On the loadings of factors and of biases. With 0 the block takes no part."""
        self.loadings = self.mass = _NOTHING

    def times(self, matrix: DistributedMatrix, loadings: np.ndarray) -> np.ndarray:
        return matrix.times(loadings)

    def transposed_times(self, matrix: DistributedMatrix, table: np.ndarray) -> np.ndarray:
        return matrix.transposed_times(table)

    @property
    def shard(self) -> np.ndarray:
        """This rank's rows of the loadings."""
        return self.loadings if self.is_sharded else self.loadings[self.partition.own]

    def share(self) -> None:
        """Collective. Call it when each rank has filled its `shard`."""
        if not self.is_sharded:
            self.loadings[:] = self.group.allgatherv(self.shard, self.partition)


class ColumnBlock(Block):
    """Features of the items, given by user, so that each user's loadings stay at home."""

    is_sharded = True

    def __init__(self, group: Group, rows: SparseRows, users: Partition, items: Partition) -> None:
        super().__init__(group, rows)
        self.partition, self._items = users, items

    def times(self, matrix: DistributedMatrix, loadings: np.ndarray) -> np.ndarray:
        return matrix.transposed_times(loadings, self._items)

    def transposed_times(self, matrix: DistributedMatrix, table: np.ndarray) -> np.ndarray:
        return matrix.times(self.group.allgatherv(table, self._items))


class Regression:
    """Every method is collective."""

    def __init__(
        self, group: Group, blocks: dict[str, Block], rows: int, count: int, *, has_bias: bool
    ) -> None:
        self.group, self.blocks, self.count, self.has_bias = group, blocks, count, has_bias
        width = padded(count + has_bias)
        self.fitted = aligned_zeros(rows * bool(blocks), width)
        self._weights = _NOTHING
        for own in blocks.values():
            height = own.partition.size if own.is_sharded else own.partition.total
            own.loadings = aligned_zeros(height, width)

    @property
    def used(self) -> list[Block]:
        return [own for own in self.blocks.values() if own.ridge[0]]

    def weigh(self, weights: np.ndarray) -> None:
        """Give each of this rank's rows its weight."""
        self._weights = weights.astype(np.float32)
        for own in self.blocks.values():
            rows = own.matrix.rows
            squares = DistributedMatrix(self.group, replace(rows, values=np.square(rows.values)))
            own.mass = own.transposed_times(squares, self._weights[:, None])[:, 0].copy()

    def refresh(self) -> None:
        """Call it when features or loadings have been changed from outside."""
        self.fitted[:] = 0
        for own in self.used:
            self.fitted += own.times(own.matrix, own.loadings)

    def refit(self, side: Factors, steps: int) -> None:
        """Move the loadings, and so `fitted`, towards these vectors."""
        blocks, gaps = self.used, aligned_zeros(*self.fitted.shape)
        bias = side.bias if self.has_bias else _NOTHING
        earlier, earlier_size = [gaps[:0]] * len(blocks), None

        def weigh_gaps(own: slice) -> None:
            by_row = side.vectors[own], bias[own], self.fitted[own], self._weights[own]
            kernels.weigh_gaps(*by_row, self.count, gaps[own])

        for _ in range(steps):
            self._in_parts(len(gaps), weigh_gaps)
            directions = [own.transposed_times(own.matrix, gaps) for own in blocks]
            size, overlap = np.sum([*map(self._precondition, blocks, directions, earlier)], 0)
            slope = size
            if earlier_size is not None:
                # In theory the overlap is 0. Once a column has converged, rounding is all there is.
                slope = size + size / earlier_size * overlap
                for direction, before in zip(directions, earlier, strict=True):
                    self._advance(direction, before, size / earlier_size)
            images = (own.times(own.matrix, d) for own, d in zip(blocks, directions, strict=True))
            image = next(images)
            for more in images:
                image += more
            curvature = self.group.sum(self._squares(image, self._weights))
            curvature += sum(map(self._ridged, blocks, directions))
            strides = slope / np.maximum(curvature, 1e-30)
            for own, direction in zip(blocks, directions, strict=True):
                self._advance(own.loadings, direction, strides)
            self._advance(self.fitted, image, strides)
            earlier, earlier_size = directions, np.maximum(size, 1e-30)

    def ridges(self) -> tuple[float, float]:
        """Σ ridge·|loadings|², of the factors and of the biases."""
        sums = sum((self._ridged(own, own.loadings) for own in self.used), np.zeros(1))
        return float(sums[: self.count].sum()), float(sums[self.count :].sum())

    def narrow(self, table: np.ndarray) -> Factors:
        """A copy of a wide table."""
        bias = table[:, self.count] if self.has_bias else np.zeros(len(table))
        return Factors.of(table[:, : self.count], bias)

    def widen(self, factors: Factors, out: np.ndarray) -> None:
        out[:, : self.count] = factors.unpadded
        if self.has_bias:
            out[:, self.count] = factors.bias

    def tables(self) -> Iterator[np.ndarray]:
        """All that `refit` changes."""
        yield self.fitted
        yield from (own.loadings for own in self.blocks.values())

    def _ridge(self, block: Block) -> np.ndarray:
        ridge = np.full(self.fitted.shape[1], block.ridge[1], np.float32)
        ridge[: self.count] = block.ridge[0]
        return ridge

    def _precondition(self, block: Block, table: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        by_row = [table, earlier, block.loadings, block.mass]
        sums = self._summed(kernels.precondition, by_row, self._ridge(block), 2)
        return self.group.sum(sums) if block.is_sharded else sums

    def _ridged(self, block: Block, table: np.ndarray) -> np.ndarray:
        sums = self._squares(table, _NOTHING) * self._ridge(block)
        return self.group.sum(sums) if block.is_sharded else sums

    def _squares(self, table: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._summed(kernels.add_squares, [table, weights], self.count)

    def _advance(self, table: np.ndarray, direction: np.ndarray, strides: np.ndarray) -> None:
        strides = strides.astype(np.float32)
        self._in_parts(len(table), lambda own: kernels.advance(table[own], direction[own], strides))

    def _summed(
        self, kernel: Callable[..., None], tables: Sequence, other: object, *rows: int
    ) -> np.ndarray:
        """A kernel's sums by column: one row of them, or so many."""

        def of_part(part: slice) -> np.ndarray:
            kernel(*(own[part] for own in tables), other, sums := np.zeros(shape))
            return sums

        shape = *rows, self.fitted.shape[1]
        return sum(self._in_parts(len(tables[0]), of_part), np.zeros(shape))

    def _in_parts(self, rows: int, work: Callable[[slice], object]) -> list:
        return self.group.threads.map(work, [slice(*span) for span in spans(rows, _TASK_ROWS)])
