"""Conjugate gradient for shared items: the steps of kernels/als/gradient.py, with sums over ranks.

A step sends each item's direction to all ranks, and brings its image back to the rank that solves
it. The blocks take turns, so that one is multiplied while the others travel.
"""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from alswr.data.item_layout import SharedBlock
from alswr.kernels.als import scattered
from alswr.kernels.als.gradient import STEPS
from alswr.kernels.als.scattered import CHUNK, FIRST, LAST, MIDDLE
from alswr.kernels.shape import aligned_zeros
from alswr.linalg.factors import Factors
from alswr.linalg.product import DistributedMatrix
from alswr.models.als.shared_items import SharedProblem
from alswr.parallel.threads import serial_blas

_TINY = 1e-30
_STAGES = (FIRST, *[MIDDLE] * (STEPS - 1), LAST)

Sums = tuple[np.ndarray, np.ndarray]
"""The items' images and their two scalars."""


def solve_by_gradient(
    shared: SharedProblem, blocks: list[SharedBlock], advance: Callable[[float], None]
) -> None:
    """Collective. Update the items in place. `advance` is told each share of the work."""
    group = shared.group
    with serial_blas():
        descents = [_Descent(shared, block) for block in blocks]
        points = [group.in_background(descent.start) for descent in descents]
        for stage in _STAGES:
            for number, descent in enumerate(descents):
                sums = descent.multiply(points[number](), stage)
                points[number] = group.in_background(functools.partial(descent.step, sums, stage))
                advance(1 / len(_STAGES) / len(blocks))
        for finish in points:
            finish()


class _Descent:
    """One block. Its rows are in the eigenbasis, with the bias as one more column."""

    def __init__(self, shared: SharedProblem, block: SharedBlock) -> None:
        self._shared, self._block, self._group = shared, block, shared.group
        gramian, count = shared.gramian, shared.items.count
        self._matrix = DistributedMatrix(shared.group, block.entries, np.float32)
        self._axes = np.eye(count) if gramian.axes is None else gramian.axes
        self._axes = self._axes.astype(np.float32)
        self._points = Factors.zeros(len(block.items), count)
        self._has_bias = shared.objective.bias_reg > 0
        self._error: np.ndarray = np.zeros(block.solvers.size, np.float32)
        self._direction: np.ndarray = np.zeros((block.solvers.size, count + 1), np.float32)

    def start(self) -> Factors:
        """Collective. The first points are the items themselves."""
        items, own = self._shared.items, self._block.own
        return self._spread(items.vectors[own], items.bias[own])

    def multiply(self, points: Factors, stage: int) -> Sums:
        """This rank's part of the sums."""
        entries, users = self._block.entries, self._shared.users
        height, width = points.vectors.shape
        unbiased = replace(points, bias=np.zeros(height, np.float32))

        def views(table: np.ndarray) -> Sums:
            images, scalars = np.split(table.reshape(-1), [height * width * (stage != LAST)])
            return images.reshape(-1, width), scalars.reshape(height, 2)

        def add(first: int, last: int, low: int, high: int, table: np.ndarray) -> None:
            start, stop = entries.starts[first], entries.starts[last]
            chunks = replace(entries, starts=np.append(np.arange(start, stop, CHUNK), stop))
            own = scattered.Users(entries.starts[first:], users.vectors[first:], users.bias[first:])
            given = self._shared.for_kernels(chunks, unbiased), own, points.bias, stage
            scattered.add_pass(*given, low, high, *views(table), scattered.new_scratch())

        floats = width * (stage != LAST) + 2
        return views(self._matrix.column_sums(floats, [(0, len(entries), add)]))

    def step(self, sums: Sums, stage: int) -> Factors:
        """Collective. Take one step, and return the points that are to be multiplied next."""
        group, solvers = self._group, self._block.solvers
        scalars = group.sum_scattered(sums[1], solvers)
        if stage == LAST:
            curvature = scalars[:, 1] + _dots(self._diagonal * self._direction, self._direction)
            self._x += _ratio(self._error, curvature) * self._direction
            items, own = self._shared.items, self._block.own
            items.vectors[own], items.bias[own] = self._unrotated(self._x)
            return self._points
        image = self._rotated(group.sum_scattered(sums[0], solvers), scalars[:, 0])
        if stage == FIRST:
            self._begin(image, np.maximum(scalars[:, 1:], 0))
        else:
            image += self._diagonal * self._direction
            stride = _ratio(self._error, _dots(image, self._direction))
            self._x += stride * self._direction
            self._residual -= stride * image
        scaled = self._inverse * self._residual
        previous, self._error = self._error, _dots(scaled, self._residual)
        self._direction = scaled + _ratio(self._error, previous) * self._direction
        return self._spread(*self._unrotated(self._direction))

    def _begin(self, image: np.ndarray, weights: np.ndarray) -> None:
        shared, own, count = self._shared, self._block.own, self._shared.items.count
        self._x = self._rotated(shared.items.vectors[own], shared.items.bias[own])
        pulls = np.empty_like(image)
        pulls[:, :count], pulls[:, count] = shared.penalties[own, None], shared.objective.bias_reg
        self._diagonal = pulls + np.append(shared.gramian.base.diagonal()[:count], np.float32(0))
        typical = np.append(shared.gramian.typical[:count], np.float32(self._has_bias))
        expected = self._diagonal + typical * weights
        self._inverse = np.divide(1, expected, np.zeros_like(image), where=expected > _TINY)
        self._residual = -(image + self._diagonal * self._x)
        if (prior := shared.prior) is not None:
            self._residual += pulls * self._rotated(prior.vectors[own], prior.bias[own])

    def _spread(self, vectors: np.ndarray, bias: np.ndarray) -> Factors:
        points, solvers = self._points, self._block.solvers
        self._group.allgatherv(vectors, solvers, points.vectors)
        if self._has_bias:
            self._group.allgatherv(bias, solvers, points.bias)
        return points

    def _rotated(self, vectors: np.ndarray, bias: np.ndarray) -> np.ndarray:
        return np.column_stack([vectors[:, : len(self._axes)] @ self._axes, bias])

    def _unrotated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        vectors = aligned_zeros(len(rows), self._points.vectors.shape[1])
        np.matmul(rows[:, :-1], self._axes.T, out=vectors[:, : len(self._axes)])
        return vectors, rows[:, -1].copy()


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """As a column. It is 0 for an item that has converged."""
    return np.divide(above, below, np.zeros_like(above), where=below > _TINY)[:, None]
