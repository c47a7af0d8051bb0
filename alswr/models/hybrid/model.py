"""A fitted hybrid: its terms, and the users' events that they score."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.data.cells import marked
from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.events import Events
from alswr.data.ids import Ids
from alswr.data.lookup import joined_ids
from alswr.data.sparse import SparseRows
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.models.base import Model
from alswr.models.hybrid.explaining import shares_of
from alswr.models.hybrid.scoring import SumScorer, SumTables
from alswr.models.hybrid.terms import ItemCounts, Term, is_needed, read_terms, term_shards
from alswr.models.hybrid.timelines import Timelines, liked_events
from alswr.models.search_votes import ActionVotes, SearchVotes
from alswr.models.tables import State, Tables, read_interactions
from alswr.neighbors.options import SimilarOptions
from alswr.neighbors.table import neighbors_of, scored_neighbors
from alswr.ranking.interactions import Interactions
from alswr.ranking.scorer import Queries


class HybridModel(Model):
    """A score is the sum of the terms' scores. Every method is collective."""

    kind = "hybrid"

    def __init__(
        self,
        known: Interactions,
        ids: dict[str, Ids],
        events: dict[str, SparseRows],
        terms: list[Term],
        counts: ItemCounts,
        training: dict[str, Any],
    ) -> None:
        """`ids` and `events` are by action, the primary one first. Events have ages for values."""
        super().__init__(known)
        self.primary, *others = ids
        self.secondary, self.duplicates = (
            {name: ids[name] for name in others},
            training["merged_by"],
        )
        self.ids, self.events, self.terms, self.counts = ids, events, terms, counts
        self.training = training
        self._sum: SumTables | None = None
        self._related: SumTables | None = None

    @classmethod
    def read(cls, tables: Tables) -> Self:
        known, training = read_interactions(tables), tables.nested("training")
        ids, events = {}, {}
        for number, name in enumerate(training["action_names"]):
            ids[name] = tables.ids(f"actions/{number}/id") if number else known.items
            events[name] = tables.sparse(
                f"actions/{number}/events", known.users.partition, ids[name].total
            )
        used = [facts for facts in training["terms"] if is_needed(facts)]
        counts = tables.group.allgatherv(
            tables.rows("items/counts", known.items.partition, row_shape=(2,))
        )
        terms = read_terms(tables, used, known.users, ids)
        return cls(known, ids, events, terms, ItemCounts(*counts.T), training)

    def state(self) -> State:
        attributes, tables = super().state()
        for number, (name, ids) in enumerate(self.ids.items()):
            tables[f"actions/{number}/events"] = self.events[name]
            if number:
                tables[f"actions/{number}/id"] = ids
        own = self.items.partition.own
        tables["items/counts"] = np.column_stack([self.counts.users[own], self.counts.recent[own]])
        return State(attributes | {"training": self.training}, tables | term_shards(self.terms))

    @property
    def settings(self) -> dict[str, Any]:
        parts = list(dict.fromkeys(term.part for term in self.terms if term.weight))
        return {"horizon": self.training["horizon"], "parts": parts, "seed": self.training["seed"]}

    def facts(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.training, **self.settings, **self._input_notes()}

    def scorer(self, queries: Queries) -> SumScorer:
        tables = self._summed()
        actions = dict.fromkeys(term.action for term in self.terms)
        timelines = {name: Timelines.of(self._events_of(queries, name)) for name in actions}
        users = None if tables.factored is None else tables.factored.user_factors
        if users is None or queries.history is not None:
            return tables.scorer(timelines)
        return tables.scorer(timelines, queries.stored_factors(self.users, users))

    def stored_events(self, users: np.ndarray) -> dict[str, Events]:
        found = {}
        for name, events in self.events.items():
            rows = self.stored_rows(events, users)
            ages = (rows.values.astype(np.float64) * TICKS_PER_SECOND).astype(np.int64)
            likes = replace(rows, values=np.ones_like(rows.values))
            found[name] = Events(likes, self.training["end"] - ages)
        return found

    def fallback_counts(self) -> np.ndarray:
        """Recent users count most, if the fit found that a trend helps."""
        has_trend = any(
            term.part == "trend" or term.settings.get("momentum") for term in self.terms
        )
        return self.counts.recent if has_trend else self.popularity()

    def contributions(self, user: Queries, item: int) -> tuple[pl.DataFrame, float]:
        """A row for each part and item of the history, and one with no item for the trend."""
        scorer, parts = self.scorer(user), []
        for term, columns, shares in shares_of(scorer, item):
            ids = self.ids[term.action]
            part = pl.DataFrame({"item": ids.as_given(ids.names(columns)), "contribution": shares})
            parts.append(part.with_columns(action=pl.lit(term.action), part=pl.lit(term.part)))
        nothing = self.all_item_ids(as_given=True).clear(1)
        trend = {"item": nothing, "contribution": float(scorer.tables.biases[item])}
        parts.append(pl.DataFrame({**trend, "action": self.primary, "part": "trend"}))
        score = scorer.score(np.zeros(1, np.int32), np.array([item], np.int32))[0]
        return joined_ids(parts, "item").filter(pl.col("contribution") != 0), float(score)

    def neighbors(self, options: SimilarOptions, allowed: np.ndarray | None = None) -> pl.DataFrame:
        """What goes with an item is what a history of that item alone scores, less the trend."""
        if options.of == "users":
            return neighbors_of(LabeledRows(self.users, self.seen), options)
        if options.measure is not None or options.action not in (None, self.primary):
            raise InputError(
                "a hybrid relates items by its own scores, so leave out --measure and --action; "
                "export lists the links of every action"
            )
        own = [term for term in self.terms if term.action == self.primary]
        terms = [term for term in own if term.part not in ("trend", "repeat")]
        if not terms:
            raise InputError("this hybrid has no part that relates one item to another")
        if self._related is None:
            self._related = SumTables(self.group, terms, self.counts)
        related, top = self._related, min(options.top, self.items.total)

        def best(numbers: np.ndarray) -> Lists:
            rows = np.arange(len(numbers))
            alone = marked(rows, numbers, len(rows), self.items.total)
            scorer = related.scorer(
                {self.primary: Timelines.of(replace(alone, values=0 * alone.values))}
            )
            return scorer.top_k(slice(0, len(rows)), CandidateFilter(top, alone, allowed))

        return scored_neighbors(self.items, options, best)

    def export_frames(self, of: Side | None) -> Iterator[pl.DataFrame]:
        """The part, action, id, neighbor and score of every link, which an event of the id adds."""
        tables, frames = self._summed(), []
        if of == "users" or not tables.linked:
            raise InputError(
                "a hybrid exports the links between items, if it has any, and no users"
            )
        for number, term in enumerate(tables.linked):
            ids, links = self.ids[term.action], tables.links_of(number)
            columns = {"id": ids.as_given(ids.gathered()).gather(links.entry_rows())}
            columns["neighbor"] = self.all_item_ids(as_given=True).gather(links.columns)
            names = {"part": pl.lit(term.part), "action": pl.lit(term.action)}
            frames.append(
                pl.DataFrame(columns).select(
                    **names, id="id", neighbor="neighbor", score=links.values
                )
            )
        table = joined_ids(frames, "id")
        return iter([table[self.group.share(len(table)).own]])

    def search_votes(self) -> SearchVotes:
        """An engine sums the links of a set of events, and knows nothing of their order or age."""
        tables, actions = self._summed(), {}
        for name, ids in self.ids.items():
            own = [
                to_scipy(tables.links_of(number).block(ids.partition.start, ids.partition.stop))
                for number, term in enumerate(tables.linked)
                if term.action == name and term.part == "indicators"
            ]
            empty = to_scipy(SparseRows.empty(ids.partition.size, self.items.total))
            actions[name] = ActionVotes(ids, from_scipy(sum(own, empty)))
        parts = self.settings["parts"]
        if "indicators" not in parts:
            raise InputError(
                f"an engine can score only indicators, and this hybrid has {', '.join(parts)}; "
                "fit one with --parts indicators"
            )
        left_out = [part for part in parts if part != "indicators"]
        self.group.say(
            "Publishing the indicators, without their decay by order and age"
            + f"; left out, as no engine can score them: {', '.join(left_out)}" * bool(left_out)
        )
        return SearchVotes(actions, 0, left_out)

    def _summed(self) -> SumTables:
        if self._sum is None:
            self._sum = SumTables(self.group, self.terms, self.counts)
        return self._sum

    def _events_of(self, queries: Queries, action: str) -> SparseRows:
        if (history := queries.history) is None:
            return queries.stored(self.users, self.events[action])
        return liked_events(history.events[action], history.rows[action], self.training["end"])
