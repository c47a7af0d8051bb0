"""Solves exactly for users that training did not see."""

from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import Regressors, prepare_regressors
from alswr.models.als.halfstep import FEW_ROWS, HalfStep, needs_eigenbasis
from alswr.models.als.objective import Objective
from alswr.parallel.group import Group
from alswr.parallel.threads import Threads


class FoldIn:
    """All the items' factors, prepared once for any number of users. Nothing here communicates."""

    def __init__(self, objective: Objective, items: Factors, threads: Threads) -> None:
        self.objective, self.items, self._threads = objective, items, threads
        self._regressors: dict[bool, Regressors] = {}

    def solve(self, rows: SparseRows) -> Factors:
        objective, items, threads = self.objective, self.items, self._threads
        is_few = len(rows) <= FEW_ROWS
        diagonalise = not is_few and needs_eigenbasis(items.count, objective, "cholesky")
        if diagonalise not in self._regressors:
            self._regressors[diagonalise] = prepare_regressors(
                Group(threads=threads.count),
                items,
                lambda whole: whole,
                implicit=objective.implicit,
                diagonalise=diagonalise,
            )
        solved = Factors.zeros(len(rows), items.count)
        step = HalfStep(threads, rows, items.count, objective, None if is_few else "cholesky")
        step.solve(self._regressors[diagonalise], solved)
        return solved
