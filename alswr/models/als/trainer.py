"""Alternates the two half-steps across ranks."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from alswr.data.exchange import Exchange
from alswr.data.matrix import Matrix
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.kernels import hashing
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import prepare_regressors
from alswr.models.als.halfstep import HalfStep, may_use_gradient, needs_eigenbasis
from alswr.models.als.objective import Objective
from alswr.models.als.options import Solver, TrainOptions
from alswr.parallel.partition import spans
from alswr.progress import task


class Trainer:
    """Holds this rank's blocks of both sides. Creating it and every method are collective."""

    def __init__(self, matrix: Matrix, options: TrainOptions) -> None:
        self.group, self.matrix, self.options = matrix.group, matrix, options
        users, items = matrix.users.partition, matrix.items.partition
        self._for_users = Exchange(self.group, matrix.by_user, items, options.exchange)
        self._for_items = Exchange(self.group, matrix.by_item(), users, options.exchange)
        self.resize(options.factor_count)

    def resize(self, factors: int) -> None:
        """Start again from zero vectors of this length."""
        self.options = replace(self.options, factors=factors)
        self.users = Factors.zeros(self.matrix.users.partition.size, factors)
        self.items = Factors.zeros(self.matrix.items.partition.size, factors)

    @property
    def exchange_methods(self) -> dict[str, str]:
        """How each side's factors travel."""
        return {"users": self._for_items.method, "items": self._for_users.method}

    def set_objective(
        self,
        objective: Objective,
        solver: Solver | None = None,
        users: np.ndarray | None = None,
        items: np.ndarray | None = None,
    ) -> None:
        """Set what the next iterations minimise, and masks of the rows they solve, if not all."""
        self.objective, self._solver = objective, solver or self.options.solver
        threads, factors = self.group.threads, self.options.factor_count
        self._user_step = HalfStep(
            threads, self._for_users.rows, factors, objective, self._solver, users
        )
        self._item_step = HalfStep(
            threads, self._for_items.rows, factors, objective.for_items(), self._solver, items
        )

    def add_noise(self, scale: float, seed: int) -> None:
        """Randomise the users, from which the items are solved first."""
        first, users = self.matrix.users.partition.start, self.users

        def add(span: tuple[int, int]) -> None:
            block = users.vectors[slice(*span)]
            hashing.add_noise(block, users.count, first + span[0], seed, scale)
            if self.options.nonnegative:
                np.abs(block, out=block)

        self.group.threads.map(add, spans(len(users.bias), 1 << 15))

    def iterate(self, label: str = "Solving", since_noise: int | None = None) -> float:
        """Solve the items and then the users. Returns the loss.

        `since_noise` counts the iterations that have run since a random start.
        """
        if since_noise in (1, 2):
            self._balance()
        with task(label, self._item_step.cost + self._user_step.cost) as advance:
            self._solve(self._item_step, self._for_items, self.users, self.items, advance)
            losses = self._solve(self._user_step, self._for_users, self.items, self.users, advance)
        return self._total(losses)

    def settle_users(self) -> float | None:
        """Solve the users exactly, if they were not, so that fold-in gives the stored vectors."""
        if not may_use_gradient(self.options.factor_count, self.objective, self._solver):
            return None
        self.set_objective(self.objective, "cholesky")
        return self.solve_users()

    def solve_users(self) -> float:
        with task("Solving users", self._user_step.cost) as advance:
            losses = self._solve(self._user_step, self._for_users, self.items, self.users, advance)
        return self._total(losses)

    def prior_of(self, side: Factors) -> Factors | None:
        """What this rank's rows of `users` or `items` are pulled towards, if not zero.

        It is asked once, just before that side is solved.
        """
        return None

    def rows_with_items(self) -> tuple[SparseRows, Factors]:
        """This rank's users' entries, and the items that their columns number."""
        fetch, items = self._for_users.fetch, self.items
        return self._for_users.rows, replace(
            items, vectors=fetch(items.vectors), bias=fetch(items.bias)
        )

    def _balance(self) -> None:
        """Scale one side up and the other down until their penalties are equal.

        That changes no score and lowers the loss. ALS alone takes many iterations over it.
        """
        own = _penalty(self.users, self._user_step), _penalty(self.items, self._item_step)
        users, items = self.group.sum(np.array(own))
        if min(users, items) > 1e-20:
            scale = np.float32((items / users) ** 0.25)
            self.users.vectors[:] *= scale
            self.items.vectors[:] /= scale

    def _solve(
        self,
        step: HalfStep,
        exchange: Exchange,
        other: Factors,
        own: Factors,
        advance: Callable[[float], None],
    ) -> np.ndarray:
        diagonalise = needs_eigenbasis(own.count, self.objective, self._solver)
        regressors = prepare_regressors(
            self.group,
            other,
            exchange.fetch,
            implicit=self.objective.implicit,
            diagonalise=diagonalise,
        )
        losses = step.solve(regressors, own, advance, self.prior_of(own))
        self.group.barrier()  # so that waiting for slower ranks is not timed as exchange
        return losses

    def _total(self, user_losses: np.ndarray) -> float:
        """The users' losses hold every error term, and so lack only the items' penalties."""
        penalty = _penalty(self.items, self._item_step)
        penalty += self.objective.item_bias_reg * np.square(self.items.bias, dtype=np.float64).sum()
        loss = self.group.sum(user_losses.sum() + penalty)
        if not math.isfinite(loss):
            raise InputError(
                "training overflowed 32-bit numbers: scale the values down, lower --alpha, "
                "or raise --reg"
            )
        return max(loss, 0.0)


def _penalty(side: Factors, step: HalfStep) -> float:
    squares = np.einsum("ij,ij->i", side.vectors, side.vectors).astype(np.float64)
    return float((squares * step.penalties).sum())
