"""Alternates the two half-steps across ranks."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from alswr.data.exchange import Exchange
from alswr.data.matrix import Matrix, column_counts
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.kernels import hashing
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import Gramian
from alswr.models.als.halfstep import HalfStep, may_use_gradient, needs_eigenbasis
from alswr.models.als.item_step import ItemStep
from alswr.models.als.objective import Objective
from alswr.models.als.options import Solver, TrainOptions
from alswr.models.als.planning import Planner
from alswr.models.als.supply import PiecewiseStep, Supply, piece_count
from alswr.parallel.partition import offsets, spans
from alswr.progress import task


class Trainer:
    """Holds this rank's blocks of both sides. Creating it and every method are collective."""

    def __init__(self, matrix: Matrix, options: TrainOptions) -> None:
        self.group, self.matrix, self.options = matrix.group, matrix, options
        self.planner = Planner(matrix, options.exchange)
        self._items = Supply(
            Exchange(self.group, matrix.by_user, matrix.items.partition, options.exchange)
        )
        self._sends_ahead = self.group.host_count() > 1
        self._item_step: ItemStep | None = None
        self.resize(options.factor_count)

    def resize(self, factors: int) -> None:
        """Start again from zero vectors of this length."""
        self.options = replace(self.options, factors=factors)
        self.users = Factors.zeros(self.matrix.users.partition.size, factors)
        self.items = Factors.zeros(self.matrix.items.partition.size, factors)

    @property
    def exchange_methods(self) -> dict[str, str]:
        """How each side's factors travel."""
        users = self._item_step.scheme if self._item_step else "allgather"
        return {"users": users, "items": self._items.exchange.method}

    def describe(self) -> str:
        """The choices of solvers and exchanges, for the log."""
        is_rough = may_use_gradient(self.options.factor_count, self.objective, self._solver)
        solved = "by conjugate gradient where that is quicker" if is_rough else "exactly"
        ways = ", ".join(f"{side} by {way}" for side, way in self.exchange_methods.items())
        return f"rows are solved {solved}" + f"; exchanging {ways}" * (self.group.size > 1)

    def set_objective(
        self,
        objective: Objective,
        solver: Solver | None = None,
        users: np.ndarray | None = None,
        items: np.ndarray | None = None,
    ) -> None:
        """Set what the next iterations minimise, and masks of the rows they solve, if not all."""
        self._set_user_step(objective, solver or self.options.solver, users)
        self._chosen_items = items
        self._set_item_step()

    def add_noise(self, scale: float, seed: int, mean: float = 0) -> None:
        """Randomise the users, from which the items are solved first."""
        first, users = self.matrix.users.partition.start, self.users

        def add(span: tuple[int, int]) -> None:
            block = users.vectors[slice(*span)]
            hashing.add_noise(block, users.count, first + span[0], seed, scale)
            block[:, : users.count] += mean
            if self.options.nonnegative:
                np.abs(block, out=block)

        self.group.threads.map(add, spans(len(users.bias), 1 << 15))

    def iterate(self, label: str = "Solving", since_noise: int | None = None) -> float:
        """Solve the items and then the users. Returns the loss.

        `since_noise` counts the iterations that have run since a random start.
        """
        if self._is_item_step_stale or self.matrix.item_copy is not self._step.layout:
            self._set_item_step()
        if since_noise in (1, 2):
            self._balance()
        step = self._step
        with task(label, step.cost + self._user_step.cost) as advance:
            given = self._gramian(self.users), self._item_penalties, self.prior_of(self.items)
            onward = self._items if self._sends_ahead else None
            step.solve(self.users, self.items, *given, advance, onward)
            return self._solve_users(advance, step.users if self._sends_ahead else None)

    def settle_users(self) -> float | None:
        """Solve the users exactly, if they were not, so that fold-in gives the stored vectors."""
        if not may_use_gradient(self.options.factor_count, self.objective, self._solver):
            return None
        self._set_user_step(self.objective, "cholesky", None)
        self._chosen_items = None
        return self.solve_users()

    def solve_users(self) -> float:
        with task("Solving users", self._user_step.cost) as advance:
            return self._solve_users(advance, None)

    def prior_of(self, side: Factors) -> Factors | None:
        """What this rank's rows of `users` or `items` are pulled towards, if not zero.

        It is asked once, just before that side is solved.
        """
        return None

    def rows_with_items(self) -> tuple[SparseRows, Factors]:
        """This rank's users' entries, and the items that their columns number."""
        return self._items.exchange.rows, self._items.table(self.items)

    @property
    def _step(self) -> ItemStep:
        assert self._item_step is not None
        return self._item_step

    def _set_user_step(
        self, objective: Objective, solver: Solver, chosen: np.ndarray | None
    ) -> None:
        group, rows, factors = self.group, self._items.exchange.rows, self.options.factor_count
        solver = self.planner.solver_for(solver, factors, objective)
        self.objective, self._solver, self._is_item_step_stale = objective, solver, True
        self._user_step = PiecewiseStep(
            rows,
            piece_count(group, 4 * factors * self.matrix.users.total, rows),
            chosen,
            lambda rows, own: HalfStep(group.threads, rows, factors, objective, solver, own),
        )

    def _set_item_step(self) -> None:
        matrix, chosen, planner = self.matrix, self._chosen_items, self.planner
        work = planner.workload(self.options.factor_count, self.objective, self._solver, chosen)
        shared_from = planner.shared_from(work)
        self._item_step = ItemStep(
            matrix, work, planner.item_counts, shared_from, chosen, self._item_step
        )
        self._is_item_step_stale = False
        counts, owners = planner.item_counts, matrix.items.partition
        if self.objective.implicit and self.objective.reg_power and matrix.summary.value_min <= 0:
            disliked = matrix.by_user.where(matrix.by_user.values <= 0)
            counts = counts - column_counts(self.group, disliked)
        likes = offsets(counts[owners.own])
        self._item_penalties = self.objective.penalties(
            replace(SparseRows.empty(0, 0), starts=likes)
        )

    def _balance(self) -> None:
        """Scale one side up and the other down until their penalties are equal.

        That changes no score and lowers the loss. ALS alone takes many iterations over it.
        """
        for_users = _penalty(self.users, self._user_step.penalties)
        users, items = self.group.sum([for_users, _penalty(self.items, self._item_penalties)])
        if min(users, items) > 1e-20:
            scale = np.float32((items / users) ** 0.25)
            self._step.users.scale(self.users, scale)
            self.items.vectors[:] /= scale

    def _gramian(self, side: Factors) -> Gramian:
        diagonalise = needs_eigenbasis(side.count, self.objective, self._solver)
        return Gramian.of(
            self.group, side, implicit=self.objective.implicit, diagonalise=diagonalise
        )

    def _solve_users(self, advance: Callable[[float], None], onward: Supply | None) -> float:
        """The users' losses hold every error term, and so lack only the items' penalties."""
        items = self.items
        self.group.barrier()  # so that waiting for slower ranks is not timed as exchange
        regressors = self._items.regressors(items, self._gramian(items))
        prior = self.prior_of(self.users)
        loss = self._user_step.solve(regressors, self.users, advance, prior, onward)
        loss += _penalty(items, self._item_penalties)
        loss += self.objective.item_bias_reg * np.square(items.bias, dtype=np.float64).sum()
        self.group.barrier()
        loss = self.group.sum(loss)
        if not math.isfinite(loss):
            raise InputError(
                "training overflowed 32-bit numbers: scale the values down, lower --alpha, "
                "or raise --reg"
            )
        return max(loss, 0.0)


def _penalty(side: Factors, penalties: np.ndarray) -> float:
    squares = np.einsum("ij,ij->i", side.vectors, side.vectors).astype(np.float64)
    return float((squares * penalties).sum())
