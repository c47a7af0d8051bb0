"""A trained ALS model."""

from dataclasses import asdict, astuple, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from alswr.data.entry_times import EntryTimes
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import load_dataset, load_one_action
from alswr.datasets.origin import joined, origin_of
from alswr.datasets.weighting import Weighting
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.linalg.factors import Factors, score_pairs
from alswr.models.als.explaining import contributions, contributions_with_priors, part_of_prior
from alswr.models.als.feeding import Feed
from alswr.models.als.new_users import FoldIn
from alswr.models.als.objective import Objective
from alswr.models.als.time_effects import TimedRatings
from alswr.models.embeddings import Embeddings
from alswr.models.factor_model import FactorModel
from alswr.models.tables import State, Tables, read_interactions, read_times, with_times
from alswr.ranking.interactions import Interactions
from alswr.ranking.recent import Recent
from alswr.ranking.scorer import Queries

if TYPE_CHECKING:
    from alswr.models.als.priors.learned import Priors
    from alswr.models.als.trainer import Trainer

_GIVEN_SETTINGS = ("factors", "solver", "seed", "preset")
_SINCE_PRIORS = ("prior_reg", "feature_reg")
"""Constants that earlier files lack."""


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
        priors: Priors | None = None,
    ) -> None:
        super().__init__(known, users, items)
        self.objective = objective
        self.training = training
        """What `train --json` prints."""
        self.times = times
        """Of the `seen` entries, so that fold-in lets the later rating win."""
        self.priors = priors
        self.time_weights: list[float] = training.get("time_weights", [])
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
        priors: Priors | None = None,
    ) -> Self:
        """The model that a trainer has reached."""
        matrix, explicit = trainer.matrix, not objective.implicit
        known = Interactions.of(
            matrix.users, matrix.items, matrix.by_user, explicit=explicit, recent=recent
        )
        return cls(known, trainer.users, trainer.items, objective, training, matrix.times, priors)

    @classmethod
    def read(cls, tables: Tables) -> Self:
        known, count = read_interactions(tables), tables.attribute("factors")
        users = Embeddings.read(tables, "users", known.users, count)
        items = Embeddings.read(tables, "items", known.items, count)
        names = (own.name for own in fields(Objective))
        stored = (name for name in names if name in tables or name not in _SINCE_PRIORS)
        objective = Objective(**{name: tables.attribute(name) for name in stored})
        if not np.isfinite(astuple(objective)).all():
            raise ValueError(f"a constant is not finite in {objective}")
        training, times = tables.nested("training"), read_times(tables, known.seen)
        priors = None
        if "priors" in tables:
            from alswr.models.als.priors.learned import Priors

            priors = Priors.read(tables, known.users, known.items, count)
        return cls(known, users.factors, items.factors, objective, training, times, priors)

    def state(self) -> State:
        attributes, tables = with_times(super().state(), self.times)
        attributes |= {name: self.training[name] for name in _GIVEN_SETTINGS}
        if self.priors is not None:
            own = self.priors.state()
            attributes, tables = attributes | own.attributes, own.tables | tables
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
        optional = {"half_life": self.weighting.half_life, "weights": self.weighting.weights}
        optional |= {name: self.training.get(name) for name in _SINCE_PRIORS}
        chosen = {name: self.training[name] for name in names}
        return chosen | {name: own for name, own in optional.items() if own}

    def facts(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.training}

    def estimates(
        self, users: np.ndarray, items: np.ndarray, ticks: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """With the `ticks` at which they are rated, time effects are added."""
        scores, known = super().estimates(users, items)
        if not self.explicit:
            return scores, known
        if not self.has_bias:  # there are no biases to fall back on
            scores[~known] = self.training["value_mean"]
        if ticks is not None and self.time_weights and self.times is not None:
            factors = self.user_side.factors, self.all_item_factors()
            own = TimedRatings(self.group, self.seen, self.times, *factors, self.mean)
            asked = users >= 0
            pairs = users[asked], ticks[asked]
            scores[asked] += own.effects(self.time_weights, self.users.partition, *pairs)
        return scores.clip(self.training["value_min"], self.training["value_max"]), known

    def contributions(self, user: Queries, item: int) -> tuple[pl.DataFrame, float]:
        rows, solved, items = self.rows_of(user), self.factors_of(user), self.all_item_factors()
        pair = np.zeros(1, np.int32), np.array([item], np.int32)
        score = float(score_pairs(self.group.threads, solved, items, *pair)[0] + self.mean)
        table = self.all_item_ids(as_given=True).gather(rows.columns).to_frame("item")
        if self.priors is None:
            shares = contributions(self._user_solver(), rows, solved, item)
            return table.with_columns(contribution=shares), score
        of_prior = part_of_prior(
            self.priors, self.objective, self.user_side.factors, self.seen, item
        )
        shares, by_prior = contributions_with_priors(
            self._user_solver(), rows, solved, item, of_prior[:-1]
        )
        table = table.with_columns(contribution=shares, prior=by_prior)
        return pl.concat([table, pl.DataFrame({"prior": of_prior[-1:]})], how="diagonal"), score

    def folded_in(self, data: Any, reading: ReadOptions, items: Any = None) -> Self:
        """`items` is a table of the features of new items. With it, `data` may be None."""
        from alswr.models.als.folding import fold_in
        from alswr.models.features.listed_items import read_details

        group, details, origin = self.group, None, self.origin
        if items is not None:
            if not (self.priors and self.priors.content):
                raise InputError("--items needs a model that was trained with --items")
            details = read_details(self.items, items, reading, self.priors.content.encoder.named)
            origin = joined(origin, origin_of(group, [items], ReadOptions()))
        feed = None if data is None else self._feed(data, reading)
        model = self._as_of(feed.weighting) if feed else self
        merged_by = reading.duplicates or self.duplicates
        trainer, priors = fold_in(
            model,
            self.objective,
            feed.dataset if feed else None,
            merged_by,
            self.times,
            self.priors,
            details,
        )
        recent, all_items = self.interactions.recent, trainer.matrix.items
        if feed:
            recent = feed.added_to(recent, self.items, all_items)
            origin = joined(origin, feed.dataset.origin)
        elif recent:
            recent = recent.moved(self.items, all_items)
        training = model.training | asdict(trainer.matrix.summary)
        training |= priors.summary() if priors else {}
        old, new = ("{value_min:g} to {value_max:g}".format(**t) for t in (self.training, training))
        if self.explicit and old != new:
            group.say(f"The ratings ran from {old}, and now from {new}; are they on one scale?")
        folded = self.of(trainer, self.objective, training, recent, priors)
        folded.origin, folded.action_col = origin, self.action_col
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
        self.group.detail("The new rows are later, so the stored values fade by the half-life")
        values = later.faded(self.seen.values, age)
        known = replace(self.interactions, seen=replace(self.seen, values=values))
        factors = self.user_side.factors, self.item_side.factors
        training = self.training | {"weighting": asdict(later)}
        return type(self)(known, *factors, self.objective, training)

    def solved_for(self, rows: SparseRows) -> Factors:
        return self._user_solver().solve(rows)

    def _user_solver(self) -> FoldIn:
        if self._fold_in is None:
            group, priors = self.group, self.priors
            ratings = priors.ratings if priors else None
            prior = ratings.user_prior() if ratings else None
            is_cold = group.allgatherv(priors.is_cold) if priors else None
            items = self.all_item_factors()
            self._fold_in = FoldIn(self.objective, items, group.threads, prior, is_cold)
        return self._fold_in
