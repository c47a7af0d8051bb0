"""A trained ALS model."""

from dataclasses import asdict, astuple, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl

from alswr.data.entry_times import EntryTimes
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import load_dataset, load_one_action
from alswr.datasets.origin import joined
from alswr.datasets.weighting import Weighting
from alswr.io.options import ReadOptions
from alswr.linalg.factors import Factors, score_pairs
from alswr.models.als.explaining import contributions
from alswr.models.als.feeding import Feed
from alswr.models.als.folding import fold_in
from alswr.models.als.new_users import FoldIn
from alswr.models.als.objective import Objective
from alswr.models.als.trainer import Trainer
from alswr.models.embeddings import Embeddings
from alswr.models.factor_model import FactorModel
from alswr.models.tables import State, Tables, read_interactions, read_times, with_times
from alswr.ranking.interactions import Interactions
from alswr.ranking.recent import Recent
from alswr.ranking.scorer import Queries

_GIVEN_SETTINGS = ("factors", "solver", "seed", "preset")


class AlsModel(FactorModel):
    """Factors and biases that alternating least squares fitted. Every method is collective."""

    kind = "als"

    def __init__(
        self,
        known: Interactions,
        users: Factors,
        items: Factors,
        objective: Objective,
        training: dict[str, Any],
        times: EntryTimes | None = None,
    ) -> None:
        super().__init__(known, users, items)
        self.objective = objective
        self.training = training
        """What `train --json` prints."""
        self.times = times
        """Of the `seen` entries, so that fold-in lets the later rating win."""
        self.explicit, self.duplicates = not objective.implicit, training["merged_by"]
        self.weighting = Weighting(**training.get("weighting", {}))
        self.primary = self.weighting.primary
        self.mean, self.has_bias = objective.mean, bool(objective.bias_reg)
        self._fold_in: FoldIn | None = None

    @classmethod
    def of(
        cls,
        trainer: Trainer,
        objective: Objective,
        training: dict[str, Any],
        recent: Recent | None = None,
    ) -> Self:
        """The model that a trainer has reached."""
        matrix, explicit = trainer.matrix, not objective.implicit
        known = Interactions.of(
            matrix.users, matrix.items, matrix.by_user, explicit=explicit, recent=recent
        )
        return cls(known, trainer.users, trainer.items, objective, training, matrix.times)

    @classmethod
    def read(cls, tables: Tables) -> Self:
        known, count = read_interactions(tables), tables.attribute("factors")
        users = Embeddings.read(tables, "users", known.users, count)
        items = Embeddings.read(tables, "items", known.items, count)
        objective = Objective(**{own.name: tables.attribute(own.name) for own in fields(Objective)})
        if not np.isfinite(astuple(objective)).all():
            raise ValueError(f"a constant is not finite in {objective}")
        training, times = tables.nested("training"), read_times(tables, known.seen)
        return cls(known, users.factors, items.factors, objective, training, times)

    def state(self) -> State:
        attributes, tables = with_times(super().state(), self.times)
        attributes |= {name: self.training[name] for name in _GIVEN_SETTINGS}
        return State({**attributes, **asdict(self.objective), "training": self.training}, tables)

    @property
    def settings(self) -> dict[str, Any]:
        names = [
            "factors",
            "implicit",
            "reg",
            "reg_power",
            "bias_reg" if self.explicit else "alpha",
        ]
        names += ["nonnegative", "iterations", "solver", "seed", "preset"]
        weighting = {"half_life": self.weighting.half_life, "weights": self.weighting.weights}
        chosen = {name: self.training[name] for name in names}
        return chosen | {name: own for name, own in weighting.items() if own}

    def facts(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.training}

    def estimates(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, known = super().estimates(users, items)
        if not self.explicit:
            return scores, known
        if not self.has_bias:  # there are no biases to fall back on
            scores[~known] = self.training["value_mean"]
        return scores.clip(self.training["value_min"], self.training["value_max"]), known

    def contributions(self, user: Queries, item: int) -> tuple[pl.DataFrame, float]:
        rows, solved, items = self.rows_of(user), self.factors_of(user), self.all_item_factors()
        pair = np.zeros(1, np.int32), np.array([item], np.int32)
        score = score_pairs(self.group.threads, solved, items, *pair)[0] + self.mean
        shares = contributions(self.objective, items, rows, solved, item)
        ids = self.all_item_ids(as_given=True).gather(rows.columns)
        return pl.DataFrame({"item": ids, "contribution": shares}), float(score)

    def folded_in(self, data: Any, reading: ReadOptions) -> Self:
        feed = self._feed(data, reading)
        dataset, model = feed.dataset, self._as_of(feed.weighting)
        merged_by = reading.duplicates or self.duplicates
        trainer = fold_in(model, self.objective, dataset, merged_by, self.times)
        recent = feed.added_to(self.interactions.recent, self.items, trainer.matrix.items)
        training = model.training | asdict(trainer.matrix.summary)
        folded = self.of(trainer, self.objective, training, recent)
        folded.origin = joined(self.origin, dataset.origin)
        folded.action_col = self.action_col
        return folded

    def _feed(self, data: Any, reading: ReadOptions) -> Feed:
        weighting, recent = self.weighting, self.interactions.recent
        if weighting.weights:
            given = load_dataset(
                self.group,
                data,
                reading,
                primary=self.primary,
                needs_primary=False,
                screen=weighting.without_dropped,
                known=self.known(users=False),
            )
        else:
            given = load_one_action(self.group, data, reading, known=self.known(users=False))
        since = None if recent is None else recent.window[0]
        return Feed.of(given, weighting, explicit=self.explicit, since=since)

    def _as_of(self, later: Weighting) -> Self:
        """With the stored values as much older as the clock has moved on."""
        if (age := (later.latest or 0) - (self.weighting.latest or 0)) == 0:
            return self
        values = later.faded(self.seen.values, age)
        known = replace(self.interactions, seen=replace(self.seen, values=values))
        factors = self.user_side.factors, self.item_side.factors
        training = self.training | {"weighting": asdict(later)}
        return type(self)(known, *factors, self.objective, training)

    def solved_for(self, rows: SparseRows) -> Factors:
        if self._fold_in is None:
            self._fold_in = FoldIn(self.objective, self.all_item_factors(), self.group.threads)
        return self._fold_in.solve(rows)
