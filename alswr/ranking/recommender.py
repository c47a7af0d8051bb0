"""What every kind of model does to turn its scores into lists."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from alswr import progress
from alswr.data.cells import marked
from alswr.data.ids import Ids
from alswr.data.lookup import place_of, places_among, typed_like
from alswr.data.options import Duplicates
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.id_lists import asked_ids
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Scorer
from alswr.neighbors.dense import merged_over_ranks
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets, spans
from alswr.ranking.catalog import Catalog, allowed_by_rules
from alswr.ranking.frames import lists_frame, one_list_frame
from alswr.ranking.history import History, HistoryReader, named_sources
from alswr.ranking.options import RecommendOptions, RuleOptions
from alswr.ranking.popular import FinishedLists, Popular
from alswr.ranking.request import candidate_filter_for
from alswr.settings import from_keywords

__all__ = ["CandidateFilter", "History", "Recommender", "Scorer"]

_BLOCK_ENTRIES = 1 << 19
_BLOCK_ROWS = 1 << 15
_PLAIN_OPTIONS = {field.name for field in fields(RecommendOptions)}
_NO_RULES, _PLAIN_READING = RuleOptions(), ReadOptions()


class Recommender(ABC):
    """A model that is sharded by users. Tables on the item side are gathered on first use.

    Every method is collective. A subclass supplies scorers, which never communicate, so that lists
    can stream out while they are computed.
    """

    explicit = False
    duplicates: Duplicates = "sum"
    """What a repeated pair in a fresh history becomes."""
    primary = "primary"
    secondary: Mapping[str, Ids] = MappingProxyType({})
    """The other actions' ids."""
    needs_recency = False

    def __init__(
        self, group: Group, users: Ids, items: Ids, seen: SparseRows, popularity: np.ndarray
    ) -> None:
        """`seen` has this rank's users, and `popularity` counts for this rank's items."""
        self.group, self.users, self.items, self.seen = group, users, items, seen
        self.item_counts = popularity
        self._item_ids: pl.Series | None = None
        self._popular: Popular | None = None

    @abstractmethod
    def _stored_scorer(self, users: np.ndarray | None, limits: CandidateFilter) -> Scorer:
        """For these global user numbers; or, with None on all ranks, for this rank's own users."""

    @abstractmethod
    def _history_scorer(self, history: History, limits: CandidateFilter) -> Scorer:
        """For this rank's rows of a fresh history, none of which is empty."""

    def _predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """An explicit model's clipped predictions for global numbers, where -1 is unknown."""
        raise InputError("this model ranks items, and does not predict ratings")

    def _user_scorer(self, items: np.ndarray, limits: CandidateFilter) -> Lists:
        """The best of this rank's users, by local row, for items that all ranks name alike."""
        raise InputError("--for-item needs an ALS model")

    def recommend(self, users: Any = None, top: int = 10, **options: Any) -> pl.DataFrame:
        """Each user's best items: this rank's part of a table of user, rank, item, score, source.

        Without `users` or `history` it serves everybody. The options are those of the `recommend`
        command, and all ranks pass the same.
        """
        if (frame := self._serve_one(users, top, options)) is not None:
            return frame
        settings: Any
        options |= {"users": users, "top": top}
        if options.keys() <= _PLAIN_OPTIONS:  # building the others would slow a single call
            settings = RecommendOptions(**options), _NO_RULES, _PLAIN_READING
        else:
            settings = from_keywords(options, RecommendOptions, RuleOptions, ReadOptions)
        frames = list(self.stream(*settings))
        return frames[0] if len(frames) == 1 else pl.concat(frames)

    def best_users(self, items: Any, top: int = 10, include_seen: bool = False) -> pl.DataFrame:
        """Each item's best users, as this rank's part of a table of item, rank, user, score."""
        return self.recommend(for_item=items, top=top, include_seen=include_seen)

    def stream(
        self, options: RecommendOptions, rules: RuleOptions, reading: ReadOptions
    ) -> Iterator[pl.DataFrame]:
        """The table of `recommend` in one or more bounded frames. Iterating is not collective."""
        group, item_ids = self.group, self.item_ids()
        details = None
        if options.items is not None:
            details = Catalog.read(group, options.items, reading, item_ids)
        if options.for_item is not None:
            if rules.need_details:
                raise InputError("--for-item cannot be combined with rules on items")
            return iter([self._audiences(options, details)])
        allowed = allowed_by_rules(group, details, rules)
        if options.is_fresh:
            history = self.read_history(options.history, options.also, reading)
            users, known = history.users, history.has_items()
            limits = candidate_filter_for(
                group, options, users, history.rows[self.primary], item_ids, allowed
            )
            history = history if known.all() else history.where(known)
            blocks = self._lists(lambda own: self._history_scorer(history, own), known, limits)
        else:
            users, numbers = self._asked_users(options)
            known = np.ones(len(users), bool) if numbers is None else numbers >= 0
            limits = candidate_filter_for(
                group, options, users, self.seen_by(numbers), item_ids, allowed
            )
            blocks = self.stored_lists(numbers, limits)
        if unknown := group.sum(len(known) - np.count_nonzero(known)):
            whom = "with no item" if options.is_fresh else "not among those"
            group.say(f"Users {whom} that the model knows get popular items: {unknown:,} of them")
        return (
            lists_frame(users.slice(rows.start, len(listed.ids)), item_ids, listed, details)
            for rows, listed in blocks
        )

    def item_ids(self) -> pl.Series:
        """All the items' ids, in order."""
        if self._item_ids is None:
            self._item_ids = self.items.gathered()
        return self._item_ids

    def popularity(self) -> np.ndarray:
        """How many users have each item."""
        return self.group.allgatherv(self.item_counts, self.items.partition)

    def read_history(self, history: Any, also: Any, reading: ReadOptions) -> History:
        actions = {self.primary: self.items, **self.secondary}
        duplicates = reading.duplicates or self.duplicates
        reader = HistoryReader(self.group, actions, self.explicit, duplicates, self.needs_recency)
        return reader.read(named_sources(self.primary, history, also), reading)

    def seen_by(self, users: np.ndarray | None) -> SparseRows:
        """The stored rows of these user numbers. An unknown user, -1, has an empty one."""
        if users is None:
            return self.seen
        known = users >= 0
        rows = fetch_rows(self.group, self.users.partition, self.seen, users[known])
        return rows if known.all() else replace(rows, starts=rows.starts[offsets(known)])

    def stored_lists(
        self, users: np.ndarray | None, limits: CandidateFilter
    ) -> Iterator[tuple[slice, FinishedLists]]:
        """Finished lists for user numbers, in blocks of rows. Iterating is not collective."""
        known = np.ones(len(self.seen), bool) if users is None else users >= 0
        scored = None if users is None else users[known]
        return self._lists(lambda own: self._stored_scorer(scored, own), known, limits)

    def _serve_one(self, users: Any, top: Any, options: dict[str, Any]) -> pl.DataFrame | None:
        """A shortcut for a server's usual call: one user, stored or fresh, who gets a full list.

        Planning for many users would take longer than scoring one. None if it does not apply.
        """
        if self.group.size > 1 or type(top) is not int or not 0 < top <= self.items.total:
            return None
        fresh = options.get("history") if users is None and len(options) == 1 else None
        if type(fresh) is dict and len(fresh) == 1:
            history = self.read_history(fresh, None, _PLAIN_READING)
            name, seen = history.users, history.rows[self.primary]
            if not len(seen.columns):
                return None
            score = self._history_scorer(history, CandidateFilter(top, seen))
        elif not options and type(users) is list and len(users) == 1:
            if (user := place_of(self.users.local, users[0])) < 0:
                return None
            name, seen = self.users.local.slice(user, 1), self.seen.block(user, user + 1)
            score = self._stored_scorer(np.array([user], np.int32), CandidateFilter(top, seen))
        else:
            return None
        ids, scores = score(0, 1).best_first()
        if ids[0, -1] < 0 or scores[0, 0] == 0:
            return None
        return one_list_frame(name, self.item_ids(), ids[0], scores[0])

    def _lists(
        self,
        scorer_for: Callable[[CandidateFilter], Scorer],
        known: np.ndarray,
        limits: CandidateFilter,
    ) -> Iterator[tuple[slice, FinishedLists]]:
        known_before = offsets(known)
        is_whole = known_before[-1] == len(known)
        score = scorer_for(limits if is_whole else limits.take(np.flatnonzero(known)))
        if self._popular is None:
            self._popular = Popular(self.popularity(), self.users.total)
        popular, step = self._popular, min(_BLOCK_ROWS, _BLOCK_ENTRIES // limits.top + 1)

        def blocks() -> Iterator[tuple[slice, FinishedLists]]:
            with progress.task("Recommending", len(known)) as advance:
                for start, stop in spans(len(known), step) if len(known) else [(0, 0)]:
                    first, last = int(known_before[start]), int(known_before[stop])
                    lists = score(first, last) if last > first else Lists.empty(0, limits.top)
                    if len(lists) < stop - start:
                        scored, lists = lists, Lists.empty(stop - start, limits.top)
                        lists.heaps[known[start:stop]] = scored.heaps
                    own = limits.block(start, stop)
                    yield slice(start, stop), popular.completed(self.group.threads, lists, own)
                    advance(stop - start)

        return blocks()

    def _asked_users(self, options: RecommendOptions) -> tuple[pl.Series, np.ndarray | None]:
        """This rank's share of the users to serve, and their numbers unless they are its own."""
        if options.user is None and options.users is None:
            return self.users.local, None
        users = typed_like(self.users.local, asked_ids(self.group, options.user, options.users))
        if self.group.size > 1:
            share = Partition.even(len(users), self.group.rank, self.group.size)
            users = users[share.start : share.stop]
        return users, self.users.numbers(users)

    def _audiences(self, options: RecommendOptions, details: Catalog | None) -> pl.DataFrame:
        group, item_ids = self.group, self.item_ids()
        asked = typed_like(item_ids, asked_ids(group, options.for_item))
        items = places_among(item_ids, asked)
        if (items < 0).any():
            raise InputError(f"the model has no item {asked[int(items.argmin())]}")
        left_out = SparseRows.empty(len(items), len(self.seen))
        if not options.include_seen:
            row_of = np.full(len(item_ids), -1, np.int32)
            row_of[items] = np.arange(len(items))
            seen = self.seen.where((row_of >= 0)[self.seen.columns])
            left_out = marked(row_of[seen.columns], seen.entry_rows(), len(items), len(seen))
        lists = self._user_scorer(
            items, CandidateFilter(min(options.top, self.users.total), left_out)
        )
        share = Partition.even(len(items), group.rank, group.size)
        best = merged_over_ranks(group, lists, share, self.users.partition.start).entries()
        items = items[share.start + best.rows]
        columns = {"item": item_ids.gather(items), "rank": best.ranks}
        frame = pl.DataFrame({**columns, "user": self.users.names(best.ids), "score": best.scores})
        return frame if details is None else details.beside(frame, items)
