"""Ridge regression from sparse inputs to many targets at once, with weights on a sparse support.

It minimises |Y − X·W|² + Σ penalty_i·|W_i|². Every target is a least-squares problem of its own, so
one pass of conjugate gradient serves them all, with a step size for each. The rows of X and Y stay
on their ranks. A pass gathers the direction, and reduces its product to the inputs' owners.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels import ridge
from alswr.kernels.product import Runs, cut_rows
from alswr.kernels.ridge import Span
from alswr.linalg.postings import posting_lengths, runs
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans

_MOST_STEPS = 12
_SAMPLED_CELLS, _CACHED_CELLS = 17, 1 << 17
_TOLERANCE = 0.005
"""A fit ends when a step adds less than this share to what all steps have explained."""


class Support:
    """Which weights may be other than zero. Creating it and every method are collective."""

    def __init__(self, group: Group, own: SparseRows, rows: Runs) -> None:
        """`own` has this rank's inputs, and threads share the work of rows like these."""
        self.group, self.own = group, own
        self.inputs, self.cells = group.partition(len(own)), group.partition(len(own.columns))
        whole, work = own.gathered(group), posting_lengths(rows, self.inputs.total)
        some = np.arange(0, len(whole.columns), _SAMPLED_CELLS)
        work = work[whole.starts.searchsorted(some, "right") - 1]
        before = offsets(np.bincount(whole.columns[some], work, own.width).astype(np.int64))
        bounds = before.searchsorted(np.linspace(0, before[-1], group.threads.count + 1))
        bounds[0], bounds[-1] = 0, own.width
        self._whole, self._own = _spans(whole, bounds), _spans(own, bounds)
        self._sums = np.zeros(self.cells.total)  # kept, as fresh memory costs as much as a pass

    def product(self, kernel: Callable[..., None], *operands: Any) -> np.ndarray:
        """This rank's cells of a product over all ranks' rows. None stands for the span."""
        out, found = self._sums, np.empty(self.cells.size, np.float32)

        def run(span: Span) -> None:
            scores = np.zeros(self.own.width, np.float32)
            kernel(*(span if own is None else own for own in operands), scores, out)

        self.group.threads.map(run, self._whole)
        sums = self.group.sum_scattered(out, self.cells)

        def narrow(span: tuple[int, int]) -> None:
            found[slice(*span)] = sums[slice(*span)]

        self.group.threads.map(narrow, spans(len(found), _CACHED_CELLS))
        self.group.threads.map(
            lambda span: out[slice(*span)].fill(0), spans(len(out), _CACHED_CELLS)
        )
        return found

    def dots(self, left: np.ndarray, right: np.ndarray, by_input: np.ndarray) -> np.ndarray:
        """For each target, the weighted dot product of two tables of cells."""
        out = np.zeros(self.own.width)
        self.group.threads.map(
            lambda span: ridge.add_dots(span, left, right, by_input, out), self._own
        )
        return self.group.sum(out).astype(np.float32)

    def combine(self, out: np.ndarray, *operands: np.ndarray) -> None:
        self.group.threads.map(lambda span: ridge.combine(span, out, *operands), self._own)


class SparseRidge:
    """One X and Y, for any number of penalties. Creating it and every method are collective."""

    def __init__(self, support: Support, inputs: Runs, targets: Runs) -> None:
        self._support, self._inputs, group = support, inputs, support.group
        self.masses = group.sum_scattered(
            column_sums(inputs, support.inputs.total, 2), support.inputs
        ).astype(np.float32)
        """The squared norm of each of this rank's inputs."""
        self._wanted = support.product(ridge.add_cross_product, inputs, targets, None)
        self._by_input = np.ones(len(support.own), np.float32)
        self._by_target = np.ones(support.own.width, np.float32)
        self._latest: tuple[np.ndarray, ...] = ()

    def solve(
        self, penalties: np.ndarray, start: np.ndarray | None, observe: Callable[[], None]
    ) -> np.ndarray:
        """The weights of this rank's cells. `observe` is called after each pass."""
        support, ones, whole = self._support, self._by_input, self._by_target
        weights, residual = np.zeros_like(self._wanted), self._wanted.copy()
        if start is not None:
            weights, residual = start.copy(), self._residual(start, penalties)
        inverse = 1 / (self.masses + penalties + np.float32(1e-12))
        direction, size = np.zeros_like(weights), whole
        explained = _total(support.dots(weights, self._wanted + residual, ones))
        for _ in range(_MOST_STEPS):
            before, size = size, support.dots(residual, residual, inverse)
            support.combine(direction, _ratio(size, before), residual, inverse, whole)
            product = self._apply(direction, penalties)
            step = _ratio(size, support.dots(direction, product, ones))
            support.combine(weights, whole, direction, ones, step)
            support.combine(residual, whole, product, ones, -step)
            observe()
            explained += (gain := _total(step * size))
            if gain <= _TOLERANCE * explained:
                break
        self._latest = weights, residual, penalties
        return weights

    def _residual(self, weights: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """That of the latest solution needs no pass over the rows."""
        if not self._latest or self._latest[0] is not weights:
            return self._wanted - self._apply(weights, penalties)
        _, residual, before = self._latest
        self._support.combine(
            residual, self._by_target, weights, before - penalties, self._by_target
        )
        return residual

    def _apply(self, weights: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """(XᵀX + penalties)·W on the support."""
        support = self._support
        whole = support.group.allgatherv(weights, support.cells)
        product = support.product(ridge.add_gram_product, self._inputs, None, whole)
        support.combine(product, self._by_target, weights, penalties, self._by_target)
        return product


def column_sums(rows: Runs, width: int, power: int = 1) -> np.ndarray:
    """The sum of each column's values, or of their squares, over this rank's rows."""
    sums = np.zeros(width)
    ridge.add_column_powers(rows, power, sums)
    return sums


def _spans(support: SparseRows, bounds: np.ndarray) -> list[Span]:
    cuts = np.empty((len(bounds), len(support)), np.int64)
    cut_rows(runs(support, slice(None)), bounds, cuts)
    return [
        Span(cuts[n], cuts[n + 1], support.columns, int(bounds[n]), int(bounds[n + 1]))
        for n in range(len(bounds) - 1)
    ]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 for a target that has converged, or has no data."""
    return np.divide(above, below, np.zeros_like(above), where=below > 1e-30)


def _total(by_target: np.ndarray) -> float:
    return float(by_target.sum(dtype=np.float64))
