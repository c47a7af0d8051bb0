"""What every kind of model does to turn its scores into lists."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from alswr import progress
from alswr.calls import Call, method_of
from alswr.data.cells import marked
from alswr.data.ids import Ids
from alswr.data.lookup import place_of, places_among, typed_like
from alswr.data.options import Duplicates
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import PRIMARY
from alswr.datasets.histories import read_histories
from alswr.datasets.id_lists import asked_ids
from alswr.datasets.weighting import Weighting
from alswr.errors import InputError
from alswr.inputs import Id, OneOrMore, Table
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.neighbors.dense import merged_over_ranks
from alswr.parallel import forks
from alswr.parallel.partition import Partition, offsets, spans
from alswr.ranking.catalog import Catalog, allowed_by_rules
from alswr.ranking.frames import lists_frame, one_list_frame
from alswr.ranking.history import History
from alswr.ranking.interactions import Interactions
from alswr.ranking.options import RecommendOptions, RuleOptions
from alswr.ranking.popular import FinishedLists, Popular
from alswr.ranking.request import candidate_filter_for, refuse_missing_user
from alswr.ranking.scorer import Queries, Scorer

_BLOCK_ENTRIES = 1 << 19
_BLOCK_ROWS = 1 << 15
_PLAIN_READING = ReadOptions()


@dataclass(frozen=True, eq=False, repr=False)
class Recommend(Call, RecommendOptions, RuleOptions, ReadOptions):
    users: Table | Iterable[Id] | Id | None = None
    top: int = RecommendOptions.top


class Recommender(ABC):
    """A model that is sharded by users. Tables on the item side are gathered on first use.

    Every method is collective. A subclass supplies the `scorer`.
    """

    explicit = False
    """Whether scores are predicted ratings."""
    duplicates: Duplicates = "sum"
    """What a repeated pair in a fresh history becomes."""
    primary = PRIMARY
    secondary: Mapping[str, Ids] = MappingProxyType({})
    """The other actions' ids."""
    weighting = Weighting()
    """How actions and ages scale the values of fresh rows."""
    action_col: str | None = None
    """The --action-col that it was trained with, which its tests and histories may have too."""

    def __init__(self, known: Interactions) -> None:
        self.interactions, self.group = known, known.users.group
        self.users, self.items, self.seen = known.users, known.items, known.seen
        self._item_ids: tuple[pl.Series, pl.Series] | None = None
        self._popular: Popular | None = None

    @abstractmethod
    def scorer(self, queries: Queries) -> Scorer:
        """A scorer with a row for each of this rank's queries."""

    def _best_users(self, items: np.ndarray, allowed: CandidateFilter) -> Lists:
        """The best of this rank's users, by local row, for items that all ranks name alike."""
        raise InputError("--for-item needs a model of factors, such as one from train")

    def _serve_one(self, users: Any = None, top: Any = 10, **options: Any) -> pl.DataFrame | None:
        """A shortcut for a server's usual call: one user, stored or fresh, who gets a full list.

        Planning for many users would take longer than scoring one. None if it does not apply.
        """
        if self.group.size > 1 or type(top) is not int or not 0 < top <= self.items.total:
            return None
        if forks.is_forked():
            return None
        fresh = options.get("history") if users is None and len(options) == 1 else None
        if type(fresh) is dict and len(fresh) == 1 and type(*fresh.values()) in (dict, list):
            history = self.read_history(fresh, None, _PLAIN_READING)
            name, seen = history.users, history.rows[self.primary]
            if not len(seen.columns):
                return None
            queries = Queries(history=history)
        elif not options and type(users) is list and len(users) == 1:
            if (user := place_of(self.users.local, users[0])) < 0:
                return None
            name = self.users.as_given(self.users.local.slice(user, 1))
            seen, queries = self.seen.block(user, user + 1), Queries(np.array([user], np.int32))
        else:
            return None
        lists = self.scorer(queries).top_k(slice(0, 1), CandidateFilter(top, seen))
        ids, scores = lists.best_first()
        if ids[0, -1] < 0 or scores[0, 0] == 0:
            return None
        return one_list_frame(name, self.all_item_ids(as_given=True), ids[0], scores[0])

    @method_of(Recommend, shortcut=_serve_one)
    def recommend(self, call: Recommend) -> pl.DataFrame:
        """Each user's best items: this rank's part of a table of user, rank, item, score, source.

        Without `users` or `history` it serves everybody. All ranks pass the same arguments.
        """
        refuse_missing_user(call.given)
        parts = call.part(RecommendOptions), call.part(RuleOptions), call.part(ReadOptions)
        frames = list(self.stream(*parts))
        return frames[0] if len(frames) == 1 else pl.concat(frames)

    def all_item_ids(self, *, as_given: bool = False) -> pl.Series:
        """All ranks' item ids in order: as they are looked up, or as results show them."""
        if self._item_ids is None:
            ids = self.items.gathered()
            self._item_ids = ids, self.items.as_given(ids)
        return self._item_ids[as_given]

    def known(self, *, users: bool = True) -> Known:
        """What tells the columns of a table apart. Fresh histories need not have its `users`."""
        ids = {"item": self.items.numbers} | ({"user": self.users.numbers} if users else {})
        actions = self.primary, *self.secondary, *self.weighting.weights
        return Known(ids, actions, self.action_col)

    def rows_of(self, queries: Queries) -> SparseRows:
        """The items that each query's user has in the primary action, with their values."""
        if queries.history is not None:
            return queries.history.rows[self.primary]
        return queries.stored(self.users, self.seen)

    def best_users(
        self, items: OneOrMore[Id], top: int = 10, include_seen: bool = False
    ) -> pl.DataFrame:
        """Each item's best users, as this rank's part of a table of item, rank, user, score."""
        return self.recommend(for_item=items, top=top, include_seen=include_seen)

    def stream(
        self, options: RecommendOptions, rules: RuleOptions, reading: ReadOptions
    ) -> Iterator[pl.DataFrame]:
        """The table of `recommend` in one or more bounded frames. Iterating is not collective."""
        group, item_ids = self.group, self.all_item_ids()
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
                group,
                options,
                users,
                history.rows[self.primary],
                item_ids,
                allowed,
                reading,
                self.users,
            )
            history = history if known.all() else history.where(known)
            blocks = self._lists(Queries(history=history), known, limits)
        else:
            users, numbers = self._asked_users(options, reading)
            known = np.ones(len(users), bool) if numbers is None else numbers >= 0
            limits = candidate_filter_for(
                group, options, users, self.seen_by(numbers), item_ids, allowed, reading, self.users
            )
            blocks = self.stored_lists(numbers, limits)
        if unknown := group.sum(len(known) - np.count_nonzero(known)):
            whom = "with no item" if options.is_fresh else "not among those"
            group.say(f"Users {whom} that the model knows get popular items: {unknown:,} of them")
        shown_ids = self.all_item_ids(as_given=True)
        return (
            lists_frame(users.slice(rows.start, len(listed.ids)), shown_ids, listed, details)
            for rows, listed in blocks
        )

    def popularity(self) -> np.ndarray:
        """How many users have each item."""
        return self.group.allgatherv(self.interactions.popularity, self.items.partition)

    def fallback_counts(self) -> np.ndarray:
        """What ranks the items for a user whom the model does not know."""
        return self.popularity()

    def read_history(self, history: Any, also: Any, reading: ReadOptions) -> History:
        """Fresh interactions in this model's numbers."""
        given = read_histories(
            self.group, self.primary, history, also, reading, self.known(users=False)
        )
        actions = {self.primary: self.items, **self.secondary}
        duplicates = reading.duplicates or self.duplicates
        return History.of(
            self.weighting.histories(given), actions, duplicates, explicit=self.explicit
        )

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
        return self._lists(Queries(scored), known, limits)

    def _lists(
        self, queries: Queries, known: np.ndarray, limits: CandidateFilter
    ) -> Iterator[tuple[slice, FinishedLists]]:
        """`queries` has the rows that are `known`. The others get popular items."""
        known_before, scorer = offsets(known), self.scorer(queries)
        if self._popular is None:
            self._popular = Popular(self.fallback_counts(), self.users.total)
        popular, step = self._popular, min(_BLOCK_ROWS, _BLOCK_ENTRIES // limits.top + 1)

        def scored(start: int, stop: int, own: CandidateFilter) -> Lists:
            rows = slice(int(known_before[start]), int(known_before[stop]))
            if rows.stop - rows.start == stop - start > 0:
                return scorer.top_k(rows, own)
            lists, places = Lists.empty(stop - start, limits.top), np.flatnonzero(known[start:stop])
            if len(places):
                lists.heaps[places] = scorer.top_k(rows, own.take(places)).heaps
            return lists

        def blocks() -> Iterator[tuple[slice, FinishedLists]]:
            with progress.task("Recommending", len(known)) as advance:
                for start, stop in spans(len(known), step) if len(known) else [(0, 0)]:
                    own = limits.block(start, stop)
                    lists = popular.completed(self.group.threads, scored(start, stop, own), own)
                    yield slice(start, stop), lists
                    advance(stop - start)

        return blocks()

    def _asked_users(
        self, options: RecommendOptions, reading: ReadOptions
    ) -> tuple[pl.Series, np.ndarray | None]:
        """This rank's share of the users to serve, and their numbers unless they are its own."""
        if options.user is None and options.users is None:
            return self.users.as_given(self.users.local), None
        asked = asked_ids(self.group, options.user, options.users, reading, self.known())
        users = typed_like(self.users.local, asked)
        users = self.users.as_given(users)
        if self.group.size > 1:
            share = Partition.even(len(users), self.group.rank, self.group.size)
            users = users[share.start : share.stop]
        return users, self.users.numbers(users)

    def _audiences(self, options: RecommendOptions, details: Catalog | None) -> pl.DataFrame:
        group, item_ids = self.group, self.all_item_ids()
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
        lists = self._best_users(
            items, CandidateFilter(min(options.top, self.users.total), left_out)
        )
        share = Partition.even(len(items), group.rank, group.size)
        best = merged_over_ranks(group, lists, share, self.users.partition.start).entries()
        items = items[share.start + best.rows]
        users = self.users.as_given(self.users.names(best.ids))
        columns = {"item": self.all_item_ids(as_given=True).gather(items), "rank": best.ranks}
        frame = pl.DataFrame({**columns, "user": users, "score": best.scores})
        return frame if details is None else details.beside(frame, items)
