"""Asks an engine for users' lists, and gives them as `recommend` does."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from alswr import progress
from alswr.data.lookup import picked
from alswr.data.options import Duplicates
from alswr.datasets.histories import Histories
from alswr.errors import InputError
from alswr.parallel.partition import spans
from alswr.parallel.threads import Threads
from alswr.ranking.catalog import shown_names
from alswr.ranking.options import RuleOptions
from alswr.serving.search import queries
from alswr.serving.search.engine import Engine
from alswr.serving.search.histories import UserEvents, events_of
from alswr.serving.search.layout import (
    LEAST_VOTE,
    MOST_CLAUSES,
    POPULAR_BOOST,
    POPULARITY,
    Hit,
    Manifest,
    Query,
)
from alswr.serving.search.options import SearchOptions

_BLOCK_ENTRIES = 1 << 13
_MOST_CHECKED = 10_000


class Served:
    """An engine, and the manifest that it last gave, which spares each query a second request."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.checked: set[tuple[str, str]] = set()
        """The builds and filters that are known to match some item."""
        self.refresh()

    def refresh(self) -> Manifest:
        if (manifest := self.engine.manifest()) is None:
            shown = self.engine.connection.shown
            raise InputError(f"{shown} is not an index that alswr made; run alswr index")
        self.manifest = manifest
        return manifest


class ScoredHits(NamedTuple):
    hits: list[Hit]
    scores: list[float]


class Searcher:
    """For one call's options, on one build. Nothing here communicates."""

    def __init__(
        self,
        served: Served,
        options: SearchOptions,
        rules: RuleOptions,
        duplicates: Duplicates | None,
    ) -> None:
        self.served, self.options, self.rules = served, options, rules
        self._events_of = partial(events_of, duplicates=duplicates)
        self.engine, self.manifest = served.engine, served.manifest
        self.shared = queries.without_history(self.manifest, options, rules)
        self.boosts = queries.action_boosts(self.manifest, options)

    def unmatched_filters(self) -> Iterator[str]:
        checked = self.served.checked
        if len(checked) > _MOST_CHECKED:
            checked.clear()
        for rule, _, matching in queries.filters(self.manifest, self.rules):
            if (key := (self.manifest.build, rule)) in checked:
                continue
            if self.engine.find(_filled(matching)):
                checked.add(key)
            else:
                yield rule

    def frames(self, threads: Threads, histories: Histories) -> Iterator[pl.DataFrame]:
        """The table of user, rank, item, score and source, in one or more bounded frames."""
        count, step = len(histories.users), _BLOCK_ENTRIES // self.options.top + threads.count
        with progress.task("Searching", count) as advance:
            for start, stop in spans(count, step) if count else [(0, 0)]:
                rows = range(start, stop)
                lists = threads.map(lambda row: self._listed(self._events_of(histories, row)), rows)
                yield self._frame(histories.users.slice(start, stop - start), lists)
                advance(stop - start)

    def requests(self, histories: Histories) -> pl.DataFrame:
        """For each user, the one request that gives the whole list."""
        url, users = self.engine.connection.base + self.engine.query_path, histories.users
        asked = (self._query(self._events_of(histories, row)) for row in range(len(users)))
        bodies = [self.engine.connection.encode(self.engine.request(_filled(q))) for q in asked]
        columns = {"method": ["POST"] * len(users), "url": [url] * len(users), "body": bodies}
        table = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
        return table.insert_column(0, users.alias("user"))

    def _query(self, events: UserEvents) -> Query:
        manifest, voters = self.manifest, {}
        for name, own in events.items():
            liked = queries.indexable(item for item, value in own.items() if value > 0)
            voters[name] = liked[: manifest.max_history or None]
        self._add_attributes(voters)
        query = replace(
            self.shared, votes=queries.votes(manifest, self.shared, voters, self.boosts)
        )
        seen = queries.indexable(events.get(manifest.primary, ()))
        if seen and not self.options.include_seen:
            query.unwanted = [*query.unwanted, ("item", seen)]
        return query

    def _add_attributes(self, voters: dict[str, list[str]]) -> None:
        """A user has every value that one of their items has, so those items are looked up."""
        actions = self.manifest.actions
        fields = {name: field for name in self.boosts if (field := actions[name].attributes)}
        items = voters.get(self.manifest.primary, [])[:MOST_CLAUSES]
        if not (fields and items):
            return
        lookup = Query(top=len(items), wanted=[("item", items)], shown=list(fields.values()))
        hits = self.engine.find(_filled(lookup))
        for name, field in fields.items():
            values = chain(voters.get(name, ()), *(hit.fields.get(field) or () for hit in hits))
            voters[name] = list(dict.fromkeys(values))

    def _listed(self, events: UserEvents) -> ScoredHits:
        query = self._query(events)
        # Popularity matches every item, which costs time in a large index, and is seldom needed.
        hits = self.engine.find(query) if query.votes else []
        if len(hits) < query.top:
            hits = self.engine.find(_filled(query))
        if not hits or hits[0].build != self.manifest.build:
            latest = self.served.manifest
            if not hits or hits[0].build != latest.build:
                latest = self.served.refresh()
            if latest != self.manifest:
                return self._successor()._listed(events)
        scores = [hit.score / self.manifest.scale for hit in hits if hit.score >= LEAST_VOTE]
        # As in process: a popular item's share of the users, scaled to below the last vote.
        factor = (scores[-1] if scores else 1) / self.manifest.users
        scores += [factor * round(hit.score / POPULAR_BOOST - 1) for hit in hits[len(scores) :]]
        return ScoredHits(hits, scores)

    def _successor(self) -> Searcher:
        """For a build that was swapped in meanwhile."""
        successor = Searcher(self.served, self.options, self.rules, None)
        if _outline(successor.manifest) != _outline(self.manifest):
            shown = self.engine.connection.shown
            raise InputError(f"{shown} was given other actions or columns meanwhile; search again")
        return successor

    def _frame(self, users: pl.Series, lists: list[ScoredHits]) -> pl.DataFrame:
        manifest = self.manifest
        counts = [len(own.hits) for own in lists]
        hits = [hit for own in lists for hit in own.hits]
        items: Any = [hit.item for hit in hits]
        sources = ["model" if hit.score >= LEAST_VOTE else "popular" for hit in hits]
        columns = [
            picked("user", users, np.repeat(np.arange(len(lists)), counts)),
            pl.Series("rank", [r for count in counts for r in range(1, count + 1)], pl.Int32),
            pl.Series("item", list(map(int, items)), pl.Int64)
            if manifest.integer_ids
            else pl.Series("item", items, pl.String),
            pl.Series("score", [score for own in lists for score in own.scores], pl.Float32),
            pl.Series("source", sources, pl.String),
        ]
        shown = shown_names(manifest.details, ())
        for name, field in manifest.details.items() if self.options.details else ():
            cells = ["|".join(hit.fields.get(field) or ()) or None for hit in hits]
            columns.append(pl.Series(shown[name], cells, pl.String))
        return pl.DataFrame(columns)


def _outline(manifest: Manifest) -> object:
    """What the histories and the table depend on."""
    return list(manifest.actions), manifest.integer_ids, manifest.details


def _filled(query: Query) -> Query:
    return replace(query, votes=[*query.votes, POPULARITY])
