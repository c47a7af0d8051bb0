"""A trained ALS model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.datasets.sources import LabeledRows
from alswr.io.options import ReadOptions
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates, Scorer
from alswr.linalg.factors import Factors, score_pairs
from alswr.models.als.explaining import contributions
from alswr.models.als.gramian import Regressors, prepare_regressors
from alswr.models.als.halfstep import FEW_ROWS, HalfStep, needs_eigenbasis
from alswr.models.als.objective import Objective
from alswr.models.base import Model
from alswr.models.file import ModelFile, write_model
from alswr.neighbors.options import SimilarOptions
from alswr.neighbors.table import neighbors_of
from alswr.parallel.group import Group
from alswr.ranking.history import History
from alswr.settings import from_keywords


@dataclass(frozen=True)
class Embeddings:
    """This rank's block of the users or of the items."""

    ids: Ids
    factors: Factors

    def copy_to(self, ids: Ids, factors: Factors) -> np.ndarray:
        """Collective. Fill the rows of those ids that this side has, and return which they are."""
        numbers = self.ids.numbers(ids.local)
        known = numbers >= 0
        table, rows = self.factors.fetch(ids.group, self.ids.partition, numbers[known])
        factors.vectors[known], factors.bias[known] = table.vectors[rows], table.bias[rows]
        return known


class AlsModel(Model):
    """A score is the mean, plus both biases, plus the dot product. Every method is collective."""

    kind = "als"

    def __init__(
        self,
        users: Embeddings,
        items: Embeddings,
        seen: SparseRows,
        popularity: np.ndarray,
        objective: Objective,
        training: dict[str, Any],
    ) -> None:
        super().__init__(users.ids.group, users.ids, items.ids, seen, popularity)
        self.user_factors, self.item_factors = users.factors, items.factors
        self.objective = objective
        self.training = training
        """What `train --json` prints."""
        self.explicit = not objective.implicit
        self.duplicates = training["merged_by"]
        self.after_save: Callable[[Any], None] = lambda path: None
        self._whole_items: Factors | None = None
        self._candidates: Candidates | None = None
        self._item_regressors: dict[bool, Regressors] = {}

    def save(self, path: Any) -> None:
        shards: dict[str, Any] = {"seen": self.seen, "items/popularity": self.item_counts}
        sides = ("users", self.users, self.user_factors), ("items", self.items, self.item_factors)
        for name, ids, own in sides:
            shards |= {f"{name}/id": ids.local, f"{name}/factors": own.unpadded}
            shards[f"{name}/bias"] = own.bias
        settings = {name: self.training[name] for name in ("factors", "solver", "seed", "preset")}
        attributes = {
            "kind": self.kind,
            "origin": self.origin,
            **settings,
            **asdict(self.objective),
        }
        write_model(self.group, path, {**attributes, "training": self.training}, shards)
        self.after_save(path)

    @classmethod
    def read(cls, file: ModelFile, *, only_factors: bool) -> "AlsModel":
        def side(name: str) -> Embeddings:
            ids = file.ids(f"{name}/id")
            factors = Factors.zeros(ids.partition.size, file.attribute("factors"))
            file.rows(f"{name}/factors", ids.partition, factors.vectors)
            factors.bias[:] = file.rows(f"{name}/bias", ids.partition)
            return Embeddings(ids, factors)

        users, items = side("users"), side("items")
        seen = SparseRows.empty(users.ids.partition.size, items.ids.total)
        if not only_factors:
            seen = file.sparse("seen", users.ids.partition, items.ids.total)
        popularity = file.rows("items/popularity", items.ids.partition)
        objective = Objective(**{f.name: file.attribute(f.name) for f in fields(Objective)})
        return cls(users, items, seen, popularity, objective, file.nested("training"))

    def facts(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.training}

    def estimates(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table, rows = self.user_factors.fetch(self.group, self.users.partition, users)
        scores = score_pairs(self.group.threads, table, self._all_items(), rows, items)
        known = (users >= 0) & (items >= 0)
        if not self.explicit:
            return scores, known
        scores += np.float32(self.objective.mean)
        if not self.objective.bias_reg:  # there are no biases to fall back on
            scores[~known] = self.training["value_mean"]
        return scores.clip(self.training["value_min"], self.training["value_max"]), known

    def similar(self, top: int = 10, **options: Any) -> pl.DataFrame:
        """The items or users with the nearest factors. The options are those of `alswr similar`."""
        (settings,) = from_keywords({"top": top, **options}, SimilarOptions)
        return neighbors_of(self.named_factors(settings.of), settings)

    def named_factors(self, of: str) -> LabeledRows:
        if of == "users":
            return LabeledRows(self.users, self.user_factors.unpadded)
        return LabeledRows(self.items, self.item_factors.unpadded)

    def explain(
        self, user: Any = None, item: Any = None, top: int | None = None, history: Any = None
    ) -> pl.DataFrame:
        """What each item of the user's history adds to this item's score, on the root rank.

        A last row with no item holds the mean, the item's bias and whatever `top` leaves out.
        `history` is {item: value}, for a user whom the model does not know.
        """
        target, items = self._number_of("item", item), self._all_items()
        if history is None:
            number = np.array([self._number_of("user", user)], np.int32)
            rows, solved = self.seen_by(number), self._stored(number)
        else:
            own = self.read_history({0: history}, None, ReadOptions()).rows[self.primary]
            rows = next(theirs for theirs in self.group.gather_all(own) if len(theirs))
            solved = self._folded_in(rows)
        pair = np.zeros(1, np.int32), np.array([target], np.int32)
        score = score_pairs(self.group.threads, solved, items, *pair)[0] + self.objective.mean
        shares = contributions(self.objective, items, rows, solved, target)
        parts = pl.DataFrame({"item": self.item_ids().gather(rows.columns), "contribution": shares})
        return self._explanation(parts, float(score), top)

    def _stored_scorer(self, users: np.ndarray | None, limits: CandidateFilter) -> Scorer:
        return self._scorer(self.user_factors if users is None else self._stored(users), limits)

    def _history_scorer(self, history: History, limits: CandidateFilter) -> Scorer:
        return self._scorer(self._folded_in(history.rows[self.primary]), limits)

    def _user_scorer(self, items: np.ndarray, limits: CandidateFilter) -> Lists:
        asked, users = self._all_items().take(items), self.user_factors
        offsets = asked.bias + np.float32(self.objective.mean)
        candidates = Candidates(users.unpadded, users.bias)
        return candidates.best(self.group.threads, asked.unpadded, limits, offsets)

    def _scorer(self, users: Factors, limits: CandidateFilter) -> Scorer:
        if self._candidates is None:
            self._candidates = Candidates(self._all_items().unpadded, self._all_items().bias)
        offsets = users.bias + np.float32(self.objective.mean)
        return self._candidates.scorer(self.group.threads, users.unpadded, limits, offsets)

    def _stored(self, users: np.ndarray) -> Factors:
        table, rows = self.user_factors.fetch(self.group, self.users.partition, users)
        return table.take(rows)

    def _folded_in(self, rows: SparseRows) -> Factors:
        objective, items, threads = self.objective, self._all_items(), self.group.threads
        is_few = len(rows) <= FEW_ROWS
        diagonalise = not is_few and needs_eigenbasis(items.count, objective, "cholesky")
        if diagonalise not in self._item_regressors:
            self._item_regressors[diagonalise] = prepare_regressors(
                Group(threads=threads.count),
                items,
                lambda whole: whole,
                implicit=objective.implicit,
                diagonalise=diagonalise,
            )
        solved = Factors.zeros(len(rows), items.count)
        step = HalfStep(threads, rows, items.count, objective, None if is_few else "cholesky")
        step.solve(self._item_regressors[diagonalise], solved)
        return solved

    def _all_items(self) -> Factors:
        if self._whole_items is None:
            self._whole_items = self.item_factors.gathered(self.group)
        return self._whole_items
