"""Measures a model in training on entries that it has not seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from alswr.data.matrix import Matrix
from alswr.data.sparse import SparseRows
from alswr.kernels import hashing
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates
from alswr.linalg.factors import Factors, score_pairs
from alswr.models.als.time_effects import TimedRatings
from alswr.models.als.trainer import Trainer
from alswr.parallel.partition import spans_by_work
from alswr.ranking.metrics import ranking_values

TOP = 20
_MOST_HIDDEN = 0.1
_MOST_HIDDEN_OF_A_USER = 0.25
_ENOUGH_RATINGS = 100_000


@dataclass(frozen=True)
class Holdout:
    """Some of this rank's users, with a row each of entries to find and of entries trained on."""

    users: np.ndarray
    hidden: SparseRows
    seen: SparseRows
    size: int
    """The number of hidden entries on all ranks."""
    ticks: np.ndarray | None = None
    """When each hidden rating was given, if that is known."""

    @classmethod
    def beside(
        cls, matrix: Matrix, rows: SparseRows, ticks: np.ndarray | None = None, *, implicit: bool
    ) -> Holdout:
        """Collective. From rows that are partitioned like the training matrix."""
        rows = rows.where(rows.values > 0) if implicit else rows
        users = np.flatnonzero(rows.counts).astype(np.int32)
        seen = matrix.by_user.take(users) if implicit else SparseRows.empty(len(users), rows.width)
        seen = seen.where(~np.isnan(seen.values))
        return cls(
            users,
            rows.take(users),
            seen,
            matrix.group.sum(len(rows.columns)),
            None if implicit else ticks,
        )

    def errors(self, trainer: Trainer) -> np.ndarray:
        """Collective. Explicit: each rating's squared error. Implicit: each user's 1 − NDCG@20."""
        group, hidden = trainer.group, self.hidden
        items = trainer.items.gathered(group)
        if trainer.objective.implicit:
            limits = CandidateFilter(min(TOP, hidden.width), self.seen)
            queries = trainer.users.take(self.users).unpadded
            lists = Candidates(items.unpadded).best(group.threads, queries, limits)
            return 1 - ranking_values(lists.best_first()[0], hidden, hidden.counts, TOP)["ndcg"]
        return np.square(self._misses(trainer, items), dtype=np.float64)

    def time_weights(self, trainer: Trainer) -> list[float]:
        """Collective. Those of the time effects that lower the error, if any do."""
        group, matrix, objective = trainer.group, trainer.matrix, trainer.objective
        if self.ticks is None or matrix.times is None or not objective.prior_reg:
            return []
        items = trainer.items.gathered(group)
        own = TimedRatings(
            group, matrix.by_user, matrix.times, trainer.users, items, objective.mean
        )
        rows = self.users[self.hidden.entry_rows()]
        return own.weights_for(rows, self.ticks, self._misses(trainer, items))

    def error(self, trainer: Trainer, errors: np.ndarray | None = None) -> float:
        """Collective. The RMSE of an explicit model, or 1 − NDCG@20 of an implicit one."""
        errors = self.errors(trainer) if errors is None else errors
        total, count = trainer.group.sum(np.array([errors.sum(), len(errors)])).tolist()
        return total / count if trainer.objective.implicit else (total / count) ** 0.5

    def _misses(self, trainer: Trainer, items: Factors) -> np.ndarray:
        """Each hidden rating, less its prediction."""
        summary, hidden = trainer.matrix.summary, self.hidden
        rows = self.users[hidden.entry_rows()]
        scores = score_pairs(trainer.group.threads, trainer.users, items, rows, hidden.columns)
        scores = np.clip(scores + trainer.objective.mean, summary.value_min, summary.value_max)
        return hidden.values - scores


@contextmanager
def hiding(
    matrix: Matrix, seed: int, ranked_users: int | None, is_used: np.ndarray
) -> Iterator[Holdout]:
    """Collective. While the block runs, a sample of the entries is hidden from the solvers.

    Implicit data gives up likes of about `ranked_users` users, as each costs a whole ranking.
    The values are replaced by NaN in place, so the matrix is never copied. Items that are only
    listed, and not in the mask `is_used`, do not change which entries are picked.
    """
    if ranked_users is None:
        shares = 1.0, min(_MOST_HIDDEN, _ENOUGH_RATINGS / matrix.summary.ratings)
    else:
        user_share = min(1.0, ranked_users / matrix.summary.users)
        shares = user_share, min(_MOST_HIDDEN_OF_A_USER, _MOST_HIDDEN / user_share)

    rows, first = matrix.by_user, matrix.users.partition.start
    numbers = None if is_used.all() else np.cumsum(is_used, dtype=np.int32) - 1

    def pick(span: tuple[int, int]) -> np.ndarray:
        block = rows.block(*span)
        picked = np.empty(len(block.columns), bool)
        columns = block.columns if numbers is None else numbers[block.columns]
        hashing.pick_entries(block.starts, columns, first + span[0], True, seed, shares, picked)
        if ranked_users is not None:
            picked &= block.values > 0
        return np.flatnonzero(picked) + rows.starts[span[0]]

    blocks = matrix.group.threads.map(pick, spans_by_work(rows.starts, 1 << 20))
    places = np.concatenate([np.zeros(0, np.int64), *blocks])
    hidden = rows.entries(places)
    matrix.assign(places, np.nan)
    try:
        ticks = matrix.times.ticks(places) if matrix.times else None  # type: ignore[arg-type]
        yield Holdout.beside(matrix, hidden, ticks, implicit=ranked_users is not None)
    finally:
        matrix.assign(places, hidden.values)
