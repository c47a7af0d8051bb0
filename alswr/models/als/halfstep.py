"""Solves rows against a fixed side. Users, items and fold-in, explicit or implicit, all use it."""

from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.als import dual, gradient, gram, nonnegative
from alswr.kernels.als.problem import Problem, Solution
from alswr.kernels.shape import LANES, aligned_zeros, padded
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import Regressors, rotate
from alswr.models.als.objective import Objective
from alswr.models.als.options import Solver
from alswr.parallel.partition import offsets, spans_by_work
from alswr.parallel.threads import Threads

# Costs are in cycles of one AVX-512 core, roughly. They must not depend on the host, or a row's
# solver, and so the result, would.
_SLICE_COST = 4e7
_LEAST_SLICE_COST = 4e5
# Conjugate gradient needs about this many more iterations for the same loss.
_GRADIENT_HANDICAP = 1.5
FEW_ROWS = 4
"""Planning for so few rows would take longer than solving them."""


class Slice(NamedTuple):
    """Rows that one kernel call solves, in well under a second."""

    solver: ModuleType
    rows: np.ndarray
    longest: int
    cost: float


class HalfStep:
    """A rank's rows, each given to the solver that is quickest for its length. It is all local."""

    def __init__(
        self,
        threads: Threads,
        rows: SparseRows,
        factors: int,
        objective: Objective,
        solver: Solver | None,
        chosen: np.ndarray | None = None,
    ) -> None:
        """With no `solver`, up to FEW_ROWS are solved exactly, unplanned and in any basis.

        `chosen` is a mask of the rows to solve, if not all.
        """
        self._threads, self._rows, self._objective = threads, rows, objective
        self.penalties = objective.penalties(rows)
        if solver is None:
            kernel = nonnegative if objective.nonnegative else gram
            self._slices = [
                Slice(kernel, np.arange(len(rows), dtype=np.int32), len(rows.columns), 0)
            ]
        else:
            self._slices = _plan(rows.counts, chosen, factors, objective, solver, threads.count)
        self._chosen = slice(None) if chosen is None else np.flatnonzero(chosen)
        self.cost = sum(piece.cost for piece in self._slices)
        self.is_exact = all(piece.solver is not gradient for piece in self._slices)

    def solve(
        self,
        regressors: Regressors,
        solved: Factors,
        advance: Callable[[float], None] = lambda cost: None,
        prior: Factors | None = None,
    ) -> np.ndarray:
        """Update `solved` in place. Returns each row's loss, its own penalties included.

        The penalties pull each row towards its `prior`, or without one towards zero.
        """
        rows, objective = self._rows, self._objective
        towards = Factors.zeros(0, solved.count) if prior is None else prior
        if regressors.basis and prior is not None:
            towards = replace(prior, vectors=aligned_zeros(*prior.vectors.shape))
            rotate(self._threads, prior.vectors, regressors.basis[0], towards.vectors)
        table = Factors(regressors.table, regressors.bias, regressors.count)
        problem = problem_of(
            objective, rows, self.penalties, table, regressors.base, regressors.typical, towards
        )
        solution = Solution(solved.vectors, solved.bias, np.zeros(len(rows)))

        def solve_slice(piece: Slice) -> None:
            scratch = piece.solver.scratch_for(regressors.count, piece.longest)
            piece.solver.solve(problem, piece.rows, solution, scratch)
            advance(piece.cost)

        def rotate_chosen(matrix: np.ndarray) -> None:
            vectors = solved.vectors[own]
            rotate(self._threads, vectors, matrix, vectors)
            solved.vectors[own] = vectors  # which copies nothing if all are chosen

        own = self._chosen
        if regressors.basis and not self.is_exact:
            rotate_chosen(regressors.basis[0])
        if len(regressors.table):  # padding entries point at its first row
            self._threads.map(solve_slice, self._slices)
        elif prior is None:
            solved.vectors[own], solved.bias[own] = 0, 0
        else:
            solved.vectors[own], solved.bias[own] = towards.vectors[own], towards.bias[own]
        if regressors.basis:
            rotate_chosen(regressors.basis[1])
        return solution.losses


def problem_of(
    objective: Objective,
    rows: SparseRows,
    penalties: np.ndarray,
    table: Factors,
    base: np.ndarray,
    typical: np.ndarray,
    prior: Factors,
) -> Problem:
    """The operands as the kernels take them. A `prior` without rows stands for zero."""
    return Problem(
        starts=rows.starts,
        columns=rows.columns,
        values=rows.values,
        penalties=penalties,
        table=table.vectors,
        table_bias=table.bias,
        base=base,
        typical=typical,
        factors=table.count,
        implicit=objective.implicit,
        mean=np.float32(objective.mean),
        alpha=np.float32(objective.alpha),
        least_weight=np.float32(objective.least_confidence - 1),
        bias_penalty=np.float32(objective.bias_reg),
        prior=prior.vectors,
        prior_bias=prior.bias,
    )


def needs_eigenbasis(factors: int, objective: Objective, solver: Solver) -> bool:
    """Whether `Regressors` must be diagonalised. The same on every rank, whatever rows it has."""
    if objective.nonnegative:
        return False
    return objective.implicit or may_use_gradient(factors, objective, solver)


def may_use_gradient(factors: int, objective: Objective, solver: Solver) -> bool:
    """With few factors an exact solve costs little more, so `auto` leaves gradients out."""
    if objective.nonnegative or solver == "cholesky":
        return False
    return solver == "cg" or factors > 32


def _plan(
    counts: np.ndarray,
    chosen: np.ndarray | None,
    factors: int,
    objective: Objective,
    solver: Solver,
    threads: int,
) -> list[Slice]:
    numbers = np.arange(len(counts), dtype=np.int32)
    if chosen is not None:
        numbers, counts = numbers[chosen], counts[chosen]
    costs = _costs(counts.astype(np.float32), factors, objective, solver)
    choices = np.argmin(list(costs.values()), axis=0)
    total = float(np.min(list(costs.values()), axis=0).sum())
    step = min(max(total / (16 * threads), _LEAST_SLICE_COST), _SLICE_COST * (1 + factors // 128))
    slices = []
    for choice, (kernel, cost) in enumerate(costs.items()):
        rows = np.flatnonzero(choices == choice)
        if not len(rows):
            continue
        if kernel is dual:
            rows = rows[np.argsort(counts[rows].astype(np.uint16), kind="stable")]
        batch = 1 if kernel is gradient else LANES
        before = offsets(
            np.add.reduceat(cost[rows].astype(np.int64), np.arange(0, len(rows), batch))
        )
        for start, stop in spans_by_work(before, step):
            own = rows[start * batch : stop * batch]
            slices.append(
                Slice(kernel, numbers[own], counts[own].max(), float(before[stop] - before[start]))
            )
    # A slice that one very long row makes dear must not be the last to start.
    return sorted(slices, key=lambda piece: piece.cost < 2 * step)


def _costs(
    n: np.ndarray, factors: int, objective: Objective, solver: Solver
) -> dict[ModuleType, np.ndarray]:
    vectors = padded(factors, 16) // 16
    by_gram = n * (4 * vectors * (vectors + 2) + 5) + factors**3 / 160 + factors**2 / 3 + 200
    by_gradient = (n + 4) * (7 * vectors + 6) + 40 * vectors + 200
    if objective.nonnegative:
        return {nonnegative: by_gram + factors**3 / 30}
    if solver == "cg":
        return {gradient: by_gradient}
    costs = {gram: by_gram}
    has_weights = not objective.implicit or (objective.alpha and objective.least_confidence >= 1)
    if objective.reg > 0 and has_weights:
        by_dual = (n + 4) ** 2 * (factors / 56 + n / 160) + n * 12 * vectors + 4 * factors
        costs[dual] = np.where(n <= factors, by_dual, np.inf)
    if may_use_gradient(factors, objective, solver):
        costs[gradient] = by_gradient * _GRADIENT_HANDICAP
    return costs
