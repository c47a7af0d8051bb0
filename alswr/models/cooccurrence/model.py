"""A fitted cooccurrence model: indicators for each action, and the histories that they score."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import polars as pl

from alswr.data.cells import marked
from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.ids import Ids
from alswr.data.matrix import Summary
from alswr.data.routing import fetch_rows
from alswr.data.sampling import most_recent
from alswr.data.sparse import SparseRows
from alswr.datasets.sources import LabeledRows
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.kernels.votes import LEAST_VOTES
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Scorer
from alswr.models.base import Model
from alswr.models.cooccurrence.attributes import attributes_of
from alswr.models.cooccurrence.indicators import Action
from alswr.models.cooccurrence.options import CooccurOptions, Votes
from alswr.models.cooccurrence.tables import read_actions, read_settings, settings_of, shards_of
from alswr.models.cooccurrence.votes import VoteScorer, as_voters, rows_used_by, vote_table_of
from alswr.models.file import ModelFile, write_model
from alswr.neighbors.options import SimilarOptions
from alswr.neighbors.table import neighbors_of, stored_neighbors
from alswr.ranking.history import History
from alswr.ranking.popular import count_popularity
from alswr.settings import from_keywords


class CooccurrenceModel(Model):
    """Every method is collective.

    `actions` starts with the primary one. `weights` multiplies each action's votes, and may be
    changed at any time.
    """

    kind = "cooccurrence"
    duplicates = "last"
    needs_recency = True

    def __init__(
        self,
        users: Ids,
        actions: dict[str, Action],
        options: CooccurOptions,
        weights: Mapping[str, float],
        summary: Summary,
    ) -> None:
        (self.primary, primary), *others = actions.items()
        group, items, seen = users.group, primary.events.ids, primary.events.history
        self.explicit = options.votes == "mean"
        super().__init__(
            group, users, items, seen, count_popularity(group, seen, items, self.explicit)
        )
        self.actions, self.options, self.summary = actions, options, summary
        self.weights = {name: weights.get(name, 1.0) for name in actions}
        self.secondary = {name: action.events.ids for name, action in others}
        self._vote_tables: dict[tuple[str, Votes], SparseRows] = {}

    def save(self, path: Any) -> None:
        attributes = {"kind": self.kind, **settings_of(self.options), "weights": self.weights}
        attributes["origin"] = self.origin
        shards = shards_of(self.users, self.actions)
        write_model(self.group, path, {**attributes, "training": self.facts()}, shards)

    @classmethod
    def read(cls, file: ModelFile) -> "CooccurrenceModel":
        users, facts = file.ids("users/id"), file.nested("training")
        summary = Summary(**{field.name: facts[field.name] for field in fields(Summary)})
        actions = read_actions(file, users)
        return cls(users, actions, read_settings(file), file.nested("weights"), summary)

    def facts(self) -> dict[str, Any]:
        sizes = {
            name: {
                "ids": action.events.ids.total,
                "events": self.group.sum(len(action.events.history.columns)),
                "indicators": self.group.sum(len(action.indicators.columns)),
                "weight": self.weights[name],
            }
            for name, action in self.actions.items()
        }
        settings = settings_of(self.options)
        return {"kind": self.kind, **asdict(self.summary), **settings, "actions": sizes}

    def neighbors(self, options: SimilarOptions) -> pl.DataFrame:
        """Items have their stored indicators. Users are compared by their primary histories."""
        measure = self.options.measure
        if options.of == "users":
            return neighbors_of(LabeledRows(self.users, self.seen), options, usual=measure)
        if options.measure not in (None, measure) or (
            options.unsigned and not self.options.unsigned
        ):
            raise InputError(
                f"the model stores indicators by {measure}; for another measure, "
                "run cooccur again, or give similar the interactions"
            )
        action = self.actions.get(options.action or self.primary)
        if action is None:
            known = ", ".join(self.actions)
            raise InputError(f"the model has no action {options.action!r}; it has {known}")
        if options.top > self.options.top:
            self.group.say(f"The model stores at most {self.options.top:,} indicators an item")
        return stored_neighbors(
            LabeledRows(self.items, action.indicators), action.events.ids, options
        )

    def similar(self, top: int = 10, **options: Any) -> pl.DataFrame:
        """Each item's stored indicators. The options are those of `alswr similar`."""
        return self.neighbors(*from_keywords({"top": top, **options}, SimilarOptions))

    def vote_table(self, name: str, votes: Votes | None = None) -> SparseRows:
        """For this rank's ids of an action, the primary items they vote for, and how strongly."""
        key = name, votes or self.options.votes
        if key not in self._vote_tables:
            self._vote_tables[key] = vote_table_of(
                self.items, self.actions[name], key[1], self.options.top
            )
        return self._vote_tables[key]

    def explain(
        self,
        user: Any = None,
        item: Any = None,
        top: int | None = None,
        history: Any = None,
        also: Mapping[str, Any] | None = None,
    ) -> pl.DataFrame:
        """The events that voted for the item, as item, contribution, action, on the root rank.

        A last row with no item holds whatever `top` leaves out. For a user whom the model does not
        know, `history` is {item: value} or [item], and `also` has one of those for each action.
        """
        target, votes = self._number_of("item", item), self.options.votes
        if history is None and also is None:
            histories = self._stored(np.array([self._number_of("user", user)]))
        else:
            others = {name: {0: own} for name, own in (also or {}).items()}
            fresh = self.read_history(
                None if history is None else {0: history}, others, ReadOptions()
            )
            histories = self._fresh(fresh)
            histories = next(
                own for own in self.group.gather_all(histories) if len(own[self.primary])
            )
        parts = []
        for name, rows in histories.items():
            ids, voters = self.actions[name].events.ids, as_voters(rows, votes, self.weights[name])
            cast = fetch_rows(self.group, ids.partition, self.vote_table(name), voters.columns)
            cast = cast.where(cast.columns == target)
            which, strengths = cast.entry_rows(), cast.values.astype(np.float64)
            if votes == "mean":
                strengths *= (len(which) >= LEAST_VOTES) / (abs(strengths).sum() or 1)
            columns = {"item": ids.names(voters.columns[which])}
            part = pl.DataFrame({**columns, "contribution": strengths * voters.values[which]})
            parts.append(part.with_columns(action=pl.lit(name)))
        table = pl.concat(parts, how="vertical_relaxed").filter(pl.col("contribution") != 0)
        return self._explanation(table, float(table["contribution"].sum()), top)

    def estimates(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For global numbers, the mean of the user's ratings, weighted by similarity to the item.

        Also returns where two votes made that possible. Elsewhere it is the user's plain mean.
        """
        totals = self.group.sum(np.array([self.seen.values.sum(dtype="f8"), len(self.seen.values)]))
        asked, rows = np.unique(users, return_inverse=True)
        seen = self.seen_by(asked)
        sums = np.bincount(seen.entry_rows(), seen.values, len(seen))
        means = sums / np.maximum(seen.counts, 1)
        means[seen.counts == 0] = totals[0] / totals[1]
        listed = np.flatnonzero(items >= 0)
        wanted = marked(rows[listed], items[listed], len(asked), self.items.total)
        scored = self._vote_scorer({self.primary: seen}, "mean").scores(wanted)
        estimates = np.full(len(users), np.nan, np.float32)
        _, places = np.unique(rows[listed] << 32 | items[listed], return_inverse=True)
        estimates[listed] = scored.values[places]
        known = ~np.isnan(estimates)
        estimates[~known] = means[rows[~known]]
        return estimates.clip(self.summary.value_min, self.summary.value_max), known

    def _stored_scorer(self, users: np.ndarray | None, limits: CandidateFilter) -> Scorer:
        return self._scorer(self._stored(users), limits)

    def _history_scorer(self, history: History, limits: CandidateFilter) -> Scorer:
        return self._scorer(self._fresh(history), limits)

    def _fresh(self, history: History) -> dict[str, SparseRows]:
        cap, rows = self.options.max_history, {}
        for name in self._voting():
            rows[name] = most_recent(history.rows[name], history.recency[name], cap)
            if (of_items := self.actions[name].events.of_items) is not None:
                implied = attributes_of(self.items, rows[self.primary], of_items)
                rows[name] = from_scipy(to_scipy(rows[name]) + to_scipy(implied))
        return rows

    def _scorer(self, histories: Mapping[str, SparseRows], limits: CandidateFilter) -> Scorer:
        voting = self._vote_scorer(histories, self.options.votes)
        return lambda start, stop: voting.best(start, stop, limits)

    def _vote_scorer(self, histories: Mapping[str, SparseRows], votes: Votes) -> VoteScorer:
        used = [
            rows_used_by(
                self.actions[name].events.ids,
                as_voters(history, votes, self.weights[name]),
                self.vote_table(name, votes),
            )
            for name, history in histories.items()
        ]
        return VoteScorer.of(self.group.threads, used, mean=votes == "mean")

    def _voting(self) -> list[str]:
        """Only the primary action has ratings to take a mean of."""
        return [self.primary] if self.explicit else list(self.actions)

    def _stored(self, users: np.ndarray | None) -> dict[str, SparseRows]:
        histories = {name: self.actions[name].events.history for name in self._voting()}
        if users is None:
            return histories
        partition = self.users.partition
        return {n: fetch_rows(self.group, partition, own, users) for n, own in histories.items()}
