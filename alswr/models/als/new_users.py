"""Solves exactly for users that training did not see."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import Regressors, prepare_regressors, rotate
from alswr.models.als.halfstep import FEW_ROWS, HalfStep, needs_eigenbasis
from alswr.models.als.objective import Objective
from alswr.parallel.group import Group
from alswr.parallel.threads import Threads

if TYPE_CHECKING:
    from alswr.models.als.priors.learned import UserPrior


class FoldIn:
    """All the items' factors, prepared once for any number of users. Nothing here communicates."""

    def __init__(
        self,
        objective: Objective,
        items: Factors,
        threads: Threads,
        prior: UserPrior | None = None,
        is_cold: np.ndarray | None = None,
    ) -> None:
        self.objective, self.items, self.prior, self._threads = objective, items, prior, threads
        self.trained = items
        """Without cold items. Nobody could have chosen those, so they are not passed over."""
        if objective.implicit and is_cold is not None and is_cold.any():
            self.trained = items.take(np.flatnonzero(~is_cold))
        self._regressors: dict[bool, Regressors] = {}
        self._alone, self._group = Group(threads=1), Group(threads=threads.count)

    def solve(self, rows: SparseRows) -> Factors:
        objective, items, threads = self.objective, self.items, self._threads
        is_few = len(rows) <= FEW_ROWS
        diagonalise = not is_few and needs_eigenbasis(items.count, objective, "cholesky")
        if diagonalise not in self._regressors:
            self._regressors[diagonalise] = self._prepared(diagonalise)
        solved = Factors.zeros(len(rows), items.count)
        group = self._alone if is_few else self._group
        prior = None if self.prior is None else self.prior.of(group, rows)
        step = HalfStep(threads, rows, items.count, objective, None if is_few else "cholesky")
        step.solve(self._regressors[diagonalise], solved, prior=prior)
        return solved

    def _prepared(self, diagonalise: bool) -> Regressors:
        regressors = prepare_regressors(
            self._group,
            self.trained,
            lambda whole: whole,
            implicit=self.objective.implicit,
            diagonalise=diagonalise,
        )
        if self.trained is self.items:
            return regressors
        table = self.items.copy().vectors if regressors.basis else self.items.vectors
        if regressors.basis:
            rotate(self._threads, table, regressors.basis[0], table)
        return replace(regressors, table=table, bias=self.items.bias)
