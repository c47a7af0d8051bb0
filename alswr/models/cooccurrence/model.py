"""A fitted cooccurrence model: indicators for each action, and the histories that they score."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
import polars as pl

from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.events import Events
from alswr.data.lookup import joined_ids
from alswr.data.matrix import Summary
from alswr.data.options import Duplicates
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.kernels.votes import LEAST_VOTES
from alswr.models.base import Model
from alswr.models.cooccurrence.attributes import attributes_of
from alswr.models.cooccurrence.indicators import Action
from alswr.models.cooccurrence.options import CooccurOptions, Votes
from alswr.models.cooccurrence.tables import read_actions, read_settings, settings_of, shards_of
from alswr.models.cooccurrence.votes import VoteScorer, as_voters, rows_used_by, vote_table_of
from alswr.models.search_votes import ActionVotes, SearchVotes
from alswr.models.tables import State, Tables, read_interactions
from alswr.neighbors.options import SimilarOptions
from alswr.neighbors.table import by_item_and_action, neighbors_of, stored_neighbors
from alswr.ranking.interactions import Interactions
from alswr.ranking.scorer import Queries, Scorer


class CooccurrenceModel(Model):
    """Indicators for each action, which a history's events vote by. Every method is collective.

    `actions` starts with the primary one. `weights` multiplies each action's votes, and may be
    changed at any time.
    """

    kind = "cooccurrence"

    def __init__(
        self,
        known: Interactions,
        actions: dict[str, Action],
        options: CooccurOptions,
        weights: Mapping[str, float],
        summary: Summary,
        duplicates: Duplicates = "last",
    ) -> None:
        super().__init__(known)
        self.duplicates = duplicates
        (self.primary, _), *others = actions.items()
        self.explicit = options.votes == "mean"
        self.actions, self.options, self.summary = actions, options, summary
        self.weights = {name: weights.get(name, 1.0) for name in actions}
        self.secondary = {name: action.events.ids for name, action in others}
        self._vote_tables: dict[tuple[str, Votes], SparseRows] = {}

    @classmethod
    def read(cls, tables: Tables) -> Self:
        known, facts = read_interactions(tables), tables.nested("training")
        summary = Summary(**{field.name: facts[field.name] for field in fields(Summary)})
        actions = read_actions(tables, known)
        settings = read_settings(tables), tables.nested("weights")
        return cls(known, actions, *settings, summary, facts.get("merged_by", "last"))

    def state(self) -> State:
        attributes, tables = super().state()
        attributes |= {**self.settings, "training": self.facts()}
        return State(attributes, tables | shards_of(self.actions))

    @property
    def settings(self) -> dict[str, Any]:
        return {**settings_of(self.options), "weights": dict(self.weights)}

    def scorer(self, queries: Queries) -> Scorer:
        return self._vote_scorer(self._voters(queries), self.options.votes)

    def stored_events(self, users: np.ndarray) -> dict[str, Events]:
        return {
            name: Events(self.stored_rows(own.events.history, users))
            for name, own in self.actions.items()
            if own.events.of_items is None  # attributes follow from the primary action
        }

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
        return {
            "kind": self.kind,
            **asdict(self.summary),
            "guests": self.guests,
            "merged_by": self.duplicates,
            **settings,
            "actions": sizes,
        }

    def neighbors(self, options: SimilarOptions, allowed: np.ndarray | None = None) -> pl.DataFrame:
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
            LabeledRows(self.items, action.indicators), action.events.ids, options, allowed
        )

    def vote_table(self, name: str, votes: Votes | None = None) -> SparseRows:
        """For this rank's ids of an action, the primary items they vote for, and how strongly."""
        key = name, votes or self.options.votes
        if key not in self._vote_tables:
            self._vote_tables[key] = vote_table_of(
                self.items, self.actions[name], key[1], self.options.top
            )
        return self._vote_tables[key]

    def contributions(self, user: Queries, item: int) -> tuple[pl.DataFrame, float]:
        """The events that voted for the item, with their action."""
        votes, parts = self.options.votes, []
        for name, rows in self._voters(user).items():
            ids, voters = self.actions[name].events.ids, as_voters(rows, votes, self.weights[name])
            cast = fetch_rows(self.group, ids.partition, self.vote_table(name), voters.columns)
            cast = cast.where(cast.columns == item)
            which, strengths = cast.entry_rows(), cast.values.astype(np.float64)
            if votes == "mean":
                strengths *= (len(which) >= LEAST_VOTES) / (abs(strengths).sum() or 1)
            columns = {"item": ids.as_given(ids.names(voters.columns[which]))}
            part = pl.DataFrame({**columns, "contribution": strengths * voters.values[which]})
            parts.append(part.with_columns(action=pl.lit(name)))
        table = joined_ids(parts, "item").filter(pl.col("contribution") != 0)
        return table, float(table["contribution"].sum())

    def export_frames(self, of: Side | None) -> Iterator[pl.DataFrame]:
        """The id, action, rank, neighbor and score of every indicator, by item."""
        if of == "users":
            raise InputError(
                "a cooccurrence model stores indicators for items only; leave out --of"
            )
        self.group.detail(
            f"Exporting up to {self.options.top:,} indicators an item in {', '.join(self.actions)}"
        )
        tables = {
            name: self.neighbors(SimilarOptions(top=self.options.top, action=name))
            for name in self.actions
        }
        return iter([by_item_and_action(self.items, tables)])

    def search_votes(self) -> SearchVotes:
        if self.explicit:
            raise InputError(
                "a search engine sums votes, and cannot take a mean of ratings; "
                "run cooccur without --votes mean"
            )
        actions = {
            name: ActionVotes(
                own.events.ids, self.vote_table(name), self.weights[name], own.events.of_items
            )
            for name, own in self.actions.items()
        }
        return SearchVotes(actions, self.options.max_history)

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
        estimates = np.full(len(users), np.nan, np.float32)
        scorer = self._vote_scorer({self.primary: seen}, "mean")
        estimates[listed] = scorer.score(rows[listed], items[listed])
        known = ~np.isnan(estimates)
        estimates[~known] = means[rows[~known]]
        return estimates.clip(self.summary.value_min, self.summary.value_max), known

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

    def _voters(self, queries: Queries) -> dict[str, SparseRows]:
        """Each query's entries in each action that votes. Of a fresh history, the latest."""
        rows: dict[str, SparseRows] = {}
        for name in self._voting():
            stored = self.actions[name].events
            if queries.history is None:
                rows[name] = queries.stored(self.users, stored.history)
                continue
            rows[name] = queries.history.latest(name, self.options.max_history)
            if stored.of_items is not None:
                implied = attributes_of(self.items, rows[self.primary], stored.of_items)
                rows[name] = from_scipy(to_scipy(rows[name]) + to_scipy(implied))
        return rows
