"""Measures a model in training on entries that it has not seen."""

from dataclasses import dataclass

import numpy as np

from alswr.algorithms.als.factors import score_pairs
from alswr.algorithms.als.trainer import Trainer
from alswr.algorithms.dense import Candidates
from alswr.algorithms.limits import Limits
from alswr.algorithms.metrics import ranking_sums
from alswr.data.matrix import Matrix
from alswr.data.sparse import SparseRows
from alswr.errors import InputError

TOP = 20


@dataclass(frozen=True)
class Holdout:
    """Some of this rank's users, with a row each of entries to find and of entries trained on."""

    users: np.ndarray
    hidden: SparseRows
    seen: SparseRows

    @classmethod
    def beside(cls, matrix: Matrix, rows: SparseRows, *, implicit: bool) -> "Holdout":
        """Collective. From validation rows that are partitioned like the training matrix."""
        rows = rows.where(rows.values > 0) if implicit else rows
        if not matrix.group.sum(len(rows.columns)):
            raise InputError("no row of --validation has both a user and an item that are trained")
        users = np.flatnonzero(rows.counts).astype(np.int32)
        seen = matrix.by_user.take(users) if implicit else SparseRows.empty(len(users), rows.width)
        return cls(users, rows.take(users), seen)

    def error(self, trainer: Trainer) -> float:
        """Collective. The RMSE of an explicit model, or 1 − NDCG@20 of an implicit one."""
        group, summary, hidden = trainer.group, trainer.matrix.summary, self.hidden
        items = trainer.items.gathered(group)
        if trainer.objective.implicit:
            limits = Limits(min(TOP, hidden.width), self.seen)
            queries = trainer.users.take(self.users).unpadded
            lists = Candidates(items.unpadded).best(group.threads, queries, limits)
            gain = ranking_sums(lists.best_first()[0], hidden, hidden.counts, TOP)["ndcg"]
            return 1 - group.sum(gain) / group.sum(len(self.users))
        rows = self.users[hidden.entry_rows()]
        scores = score_pairs(group.threads, trainer.users, items, rows, hidden.columns)
        scores = np.clip(scores + trainer.objective.mean, summary.value_min, summary.value_max)
        squares = np.square(scores - hidden.values, dtype=np.float64).sum()
        return (group.sum(squares) / group.sum(len(rows))) ** 0.5
