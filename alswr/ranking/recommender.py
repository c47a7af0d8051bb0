"""What every kind of model does to turn its scores into lists."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from alswr import progress
from alswr.calls import Call, method_of
from alswr.data.events import Events
from alswr.data.ids import Ids
from alswr.data.lookup import typed_like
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
from alswr.parallel.partition import spans
from alswr.ranking.audiences import audiences
from alswr.ranking.catalog import Catalog, allowed_by_rules
from alswr.ranking.frames import lists_frame
from alswr.ranking.history import History
from alswr.ranking.interactions import Interactions
from alswr.ranking.kept_catalog import KeptCatalog
from alswr.ranking.lists import Ranker
from alswr.ranking.one_list import one_list
from alswr.ranking.options import ListRules, RecommendOptions, RuleOptions
from alswr.ranking.popular import Popular
from alswr.ranking.reordering import FinishedLists
from alswr.ranking.request import candidate_filter_for, refuse_missing_user
from alswr.ranking.scorer import Queries, Scorer
from alswr.ranking.unknown import show_unknown

_BLOCK_ENTRIES = 1 << 19
_BLOCK_ROWS = 1 << 15


@dataclass(frozen=True, eq=False, repr=False)
class ReadCatalog(Call, ReadOptions):
    items: Table
    """A table of item ids and details, such as titles."""


@dataclass(frozen=True, eq=False, repr=False)
class Recommend(Call, RecommendOptions, ListRules, ReadOptions):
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
        self._catalog = KeptCatalog()

    @abstractmethod
    def scorer(self, queries: Queries) -> Scorer:
        """A scorer with a row for each of this rank's queries."""

    def _best_users(self, items: np.ndarray, allowed: CandidateFilter) -> Lists:
        """The best of this rank's users, by local row, for items that all ranks name alike."""
        raise InputError("--for-item needs a model of factors, such as one from train")

    @method_of(Recommend, shortcut=one_list)
    def recommend(self, call: Recommend) -> pl.DataFrame:
        """Each user's best items: this rank's part of a table of user, rank, item, score, source.

        Without `users` or `history` it serves everybody. All ranks pass the same arguments.
        """
        refuse_missing_user(call.given)
        parts = call.part(RecommendOptions), call.part(ListRules), call.part(ReadOptions)
        frames = list(self.stream(*parts))
        return frames[0] if len(frames) == 1 else pl.concat(frames)

    @method_of(ReadCatalog)
    def catalog(self, call: ReadCatalog) -> Catalog:
        """Read a table of details once, to be given as `items` in any number of calls."""
        return Catalog.read(self.group, call.items, call.part(ReadOptions), self.all_item_ids())

    def read_catalog(self, items: Any, reading: ReadOptions) -> Catalog:
        """The last one serves again, if it came from a file or a frame that has not changed."""
        return self._catalog.read(self.group, items, reading, self.all_item_ids())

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
        if items is None:
            raise InputError("best_users needs an item or a list of items, not None")
        return self.recommend(for_item=items, top=top, include_seen=include_seen)

    def stream(
        self, options: RecommendOptions, rules: RuleOptions, reading: ReadOptions
    ) -> Iterator[pl.DataFrame]:
        """The table of `recommend` in one or more bounded frames. Iterating is not collective."""
        group, item_ids = self.group, self.all_item_ids()
        details = None if options.items is None else self.read_catalog(options.items, reading)
        if details is not None:
            details.show(group)
        if options.for_item is not None:
            if rules.need_details:
                raise InputError("--for-item cannot be combined with rules on items")
            return iter([audiences(self, options, details)])
        ruling = allowed_by_rules(group, details, rules)
        if options.is_fresh:
            history = self.read_history(options.history, options.also, reading)
            self.show_history(history, reading)
            users, known, seen = history.users, history.has_items(), history.rows[self.primary]
            queries = Queries(history=history if known.all() else history.where(known))
        else:
            users, numbers = self._asked_users(options, reading)
            (queries, known), seen = self._stored_queries(numbers), self.seen_by(numbers)
        limits = candidate_filter_for(
            group, options, users, seen, item_ids, ruling, reading, self.users
        )
        blocks = self._lists(queries, known, limits)
        if unknown := group.sum(len(known) - np.count_nonzero(known)):
            whom = "with no item" if options.is_fresh else "not among those"
            group.say(f"Users {whom} that the model knows get popular items: {unknown:,} of them")
            show_unknown(group, f"Users {whom} that the model knows", users, ~known)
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

    def show_history(self, history: History, reading: ReadOptions) -> None:
        """Tell --verbose what `read_history` made of it."""
        rule = reading.duplicates or self.duplicates
        why = "as was asked" if reading.duplicates else "as in training"
        self.group.detail(f"Repeated pairs in the history follow the rule {rule}, {why}")
        for action, (ids, is_unknown) in history.unknown.items():
            what = f"Unknown ids of the action {action}, which are left out of the history"
            show_unknown(self.group, what, ids, is_unknown)

    def seen_by(self, users: np.ndarray | None) -> SparseRows:
        """The stored rows of these user numbers. An unknown user, -1, has an empty one."""
        return self.seen if users is None else self.stored_rows(self.seen, users)

    def stored_rows(self, table: SparseRows, users: np.ndarray) -> SparseRows:
        """The same of any table that has a row for each of this rank's users."""
        known = users >= 0
        return fetch_rows(self.group, self.users.partition, table, users[known]).spread(known)

    def stored_events(self, users: np.ndarray) -> dict[str, Events]:
        """These user numbers' stored events by action, which later events are added to.

        A kind that keeps other actions, or the order of events, gives those.
        """
        return {self.primary: Events(self.seen_by(users))}

    def ranker(self, queries: Queries, known: np.ndarray | None = None) -> Ranker:
        """`queries` has the rows that are `known`. The others get popular items."""
        scorer = self.scorer(queries)
        if self._popular is None:
            self._popular = Popular(self.fallback_counts(), self.users.total)
        return Ranker(self.group.threads, scorer, self._popular, known)

    def stored_lists(
        self, users: np.ndarray | None, limits: CandidateFilter
    ) -> Iterator[tuple[slice, FinishedLists]]:
        """Finished lists for user numbers, in blocks of rows. Iterating is not collective."""
        return self._lists(*self._stored_queries(users), limits)

    def _stored_queries(self, users: np.ndarray | None) -> tuple[Queries, np.ndarray]:
        """The queries of those user numbers that the model knows, and a mask of which they are."""
        if users is None:
            return Queries(), np.ones(len(self.seen), bool)
        known = users >= 0
        return Queries(users[known]), known

    def _lists(
        self, queries: Queries, known: np.ndarray, limits: CandidateFilter
    ) -> Iterator[tuple[slice, FinishedLists]]:
        ranker = self.ranker(queries, known)
        step = min(_BLOCK_ROWS, _BLOCK_ENTRIES // limits.top + 1)

        def blocks() -> Iterator[tuple[slice, FinishedLists]]:
            with progress.task("Recommending", len(known)) as advance:
                for start, stop in spans(len(known), step) if len(known) else [(0, 0)]:
                    yield slice(start, stop), ranker.lists(start, limits.block(start, stop))
                    advance(stop - start)

        return blocks()

    def _asked_users(
        self, options: RecommendOptions, reading: ReadOptions
    ) -> tuple[pl.Series, np.ndarray | None]:
        """This rank's share of the users to serve, and their numbers unless they are its own."""
        if options.user is None and options.users is None:
            self.group.detail(f"No user is named, so all {self.users.total:,} get a list")
            return self.users.as_given(self.users.local), None
        asked = asked_ids(self.group, options.user, options.users, reading, self.known())
        users = typed_like(self.users.local, asked)
        self.group.detail(f"Different users among the {len(asked):,} asked for: {len(users):,}")
        users = self.users.as_given(users)
        if self.group.size > 1:
            share = self.group.share(len(users))
            users = users[share.own]
        return users, self.users.numbers(users)
