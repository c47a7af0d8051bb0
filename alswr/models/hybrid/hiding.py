"""Hides the rows that a horizon asks a hybrid to find, and judges lists by them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alswr.data.cells import holds, marked
from alswr.data.sparse import SparseRows
from alswr.kernels.keys import mix_into
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.search import exact_sum
from alswr.models.hybrid.timelines import Timelines, as_matrix, compacted, rows_of
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets
from alswr.ranking.metrics import ranking_values
from alswr.ranking.scorer import Scorer

JUDGED_TOP = 20
_MOST_QUERIES = 20_000
_MOST_QUERY_EVENTS = 1_500_000
_MOST_HIDDEN = 0.1
_HIDDEN_OF_A_USER = 0.2
_MOST_NEXT_EVENTS = 10


@dataclass(frozen=True)
class HeldOut:
    """Queries, and the items that each should find among those that it may get."""

    group: Group
    timelines: dict[str, Timelines]
    users: np.ndarray
    """The local number of each query's user."""
    wanted: SparseRows
    left_out: SparseRows

    @property
    def size(self) -> int:
        return len(self.users)

    def among(self, items: np.ndarray) -> HeldOut:
        """With only the items of this mask to find."""
        wanted = self.wanted.where(items[self.wanted.columns])
        return replace(self, wanted=wanted).take(np.flatnonzero(wanted.counts))

    def take(self, rows: np.ndarray) -> HeldOut:
        timelines = {name: own.take(rows) for name, own in self.timelines.items()}
        parts = self.users[rows], self.wanted.take(rows), self.left_out.take(rows)
        return HeldOut(self.group, timelines, *parts)

    def lists(self, scorer: Scorer, top: int = JUDGED_TOP) -> Lists:
        allowed = CandidateFilter(min(top, self.wanted.width), self.left_out)
        return scorer.top_k(slice(0, self.size), allowed) if self.size else Lists.empty(0, top)

    def gains(self, lists: Lists) -> np.ndarray:
        """Each query's NDCG."""
        ids = lists.best_first()[0][:, :JUDGED_TOP]
        return ranking_values(ids, self.wanted, self.wanted.counts, JUDGED_TOP)["ndcg"]

    def mean(self, gains: np.ndarray) -> float:
        """Collective. Over all ranks' queries, of which `gains` may leave out some that gain 0."""
        return exact_sum(self.group, gains) / max(self.group.sum(self.size), 1)


@dataclass(frozen=True)
class Hiding:
    visible: Activity
    new: HeldOut
    """For items that the user does not have yet."""
    again: HeldOut
    """For all items, as under --include-seen."""
    repeats: int
    """How many of the items to find the users already have, on all ranks."""
    is_next: bool = False

    @property
    def is_cut(self) -> bool:
        """Whether everything from one moment on is hidden."""
        return self.visible.timelines[self.visible.primary].now > 0


def hide(activity: Activity, horizon: str | float, seed: int) -> Hiding:
    """Collective. `horizon` is next, any, or seconds."""
    if horizon == "next":
        return _hide_next(activity, seed)
    return (
        _hide_any(activity, seed)
        if horizon == "any"
        else _hide_after(activity, float(horizon), seed)
    )


def with_validation(activity: Activity, wanted: SparseRows, seed: int) -> Hiding:
    """Collective. Nothing is hidden, as `wanted` has each user's items from another input."""
    users = _sampled(activity, (wanted.counts > 0), seed)
    queries = {name: own.take(users) for name, own in activity.timelines.items()}
    return _hiding(activity, queries, users, wanted.take(users))


def _hide_any(activity: Activity, seed: int) -> Hiding:
    """A share of some users' items, with all their events."""
    primary, own = activity.primary, activity.timelines[activity.primary]
    events = compacted(own.events, own.width)
    users = _sampled(activity, own.counts > 1, seed, _MOST_HIDDEN / _HIDDEN_OF_A_USER)
    chosen = events.take(users)
    draws = activity.user_draws(seed, 1)[users]
    keys = np.repeat((draws * 2.0**62).astype(np.int64), chosen.counts)
    mix_into(keys, activity.used_numbers()[chosen.columns])
    is_hidden = keys < _HIDDEN_OF_A_USER * 2.0**63
    places = np.repeat(events.starts[users] - chosen.starts[:-1], chosen.counts) + np.arange(
        len(keys)
    )
    kept = np.ones(len(events.columns), bool)
    kept[places[is_hidden]] = False
    starts = events.starts - places[is_hidden].searchsorted(events.starts)
    rest = SparseRows(starts, events.columns[kept], events.values[kept], events.width)
    visible = replace(activity, timelines=activity.timelines | {primary: Timelines.of(rest)})
    queries = {name: own.take(users) for name, own in visible.timelines.items()}
    return _hiding(visible, queries, users, chosen.where(is_hidden))


def _hide_next(activity: Activity, seed: int) -> Hiding:
    """Some users' last events. Where users are few, each of several is a query of its own."""
    group, own = activity.group, activity.timelines[activity.primary]
    events, eligible = own.events, own.counts > 1
    most = min(_MOST_QUERIES // max(group.sum(int(eligible.sum())), 1), _MOST_NEXT_EVENTS)
    depths = np.clip((own.counts * _MOST_HIDDEN).astype(np.int64), 1, max(most, 1)) * eligible
    share = _MOST_HIDDEN * activity.size() / max(group.sum(int(depths.sum())), 1)
    chosen = _sampled(activity, eligible, seed, share, depths)
    users = np.repeat(chosen, depths[chosen])
    back = np.arange(len(users)) - np.repeat(offsets(depths[chosen])[:-1], depths[chosen])
    hidden = events.stops[users] - 1 - back
    stops = events.stops.copy()
    stops[chosen] -= depths[chosen]
    timelines, queries = {}, {}
    for name, other in activity.timelines.items():
        timelines[name], queries[name] = other, other.take(users)
        if name == activity.primary:
            timelines[name], queries[name] = own.take(slice(None), stops), own.take(users, hidden)
        elif {name, activity.primary} <= activity.timed:  # what came later would give it away
            ends = other.events.stops.copy()
            ends[chosen] = _ends_before(other.take(chosen), events.values[stops[chosen]])
            timelines[name] = other.take(slice(None), ends)
            queries[name] = other.take(users, _ends_before(queries[name], events.values[hidden]))
    wanted = compacted(events._replace(starts=hidden, stops=hidden + 1), own.width)
    return replace(
        _hiding(replace(activity, timelines=timelines), queries, users, wanted), is_next=True
    )


def _hide_after(activity: Activity, seconds: float, seed: int) -> Hiding:
    """Everything from one moment on."""
    timelines = dict(activity.timelines)
    for name in activity.timed:
        own = timelines[name]
        ends = _ends_before(own, np.full(len(own), seconds, np.float32))
        timelines[name] = replace(own.take(slice(None), ends), now=seconds)
    visible, whole = replace(activity, timelines=timelines), activity.timelines[activity.primary]
    later = whole.events._replace(starts=timelines[activity.primary].events.stops)
    users = _sampled(visible, later.stops > later.starts, seed)
    queries = {name: own.take(users) for name, own in timelines.items()}
    return _hiding(visible, queries, users, compacted(rows_of(later, users), whole.width))


def _ends_before(timelines: Timelines, ages: np.ndarray) -> np.ndarray:
    """Where each row's events that are at least that old end, by bisecting all rows at once."""
    events = timelines.events
    low, high = events.starts.copy(), events.stops.copy()
    while len(rows := np.flatnonzero(low < high)):
        middle = (low[rows] + high[rows]) // 2
        is_older = events.values[middle] >= ages[rows]
        low[rows[is_older]], high[rows[~is_older]] = middle[is_older] + 1, middle[~is_older]
    return low


def _sampled(
    activity: Activity, eligible: np.ndarray, seed: int, share: float = 1.0, queries: Any = 1
) -> np.ndarray:
    """Collective. At most that share of the eligible users, and few enough to rank often."""
    lengths = sum(own.counts for own in activity.timelines.values())
    asked = eligible * queries
    count, events = activity.group.sum(np.array([asked.sum(), (asked * lengths).sum()]))
    least = _MOST_QUERIES / 4 / max(count, 1)
    share = min(
        share, _MOST_QUERIES / max(count, 1), max(_MOST_QUERY_EVENTS / max(events, 1), least)
    )
    return np.flatnonzero(eligible & (activity.user_draws(seed, 0) < share))


def _hiding(
    visible: Activity, queries: dict[str, Timelines], users: np.ndarray, hidden: SparseRows
) -> Hiding:
    group, width = visible.group, hidden.width
    seen = as_matrix(group, queries[visible.primary].events, width)
    wanted = marked(hidden.entry_rows(), hidden.columns, len(hidden), width)
    is_repeat = holds(seen, wanted.entry_rows(), wanted.columns)
    has_history = sum(own.counts for own in queries.values()) > 0

    def held_out(found: SparseRows, left_out: SparseRows) -> HeldOut:
        return HeldOut(group, queries, users, found, left_out).take(
            np.flatnonzero(has_history & (found.counts > 0))
        )

    new, again = (
        held_out(wanted.where(~is_repeat), seen),
        held_out(wanted, SparseRows.empty(len(seen), width)),
    )
    return Hiding(visible, new, again, group.sum(int(is_repeat.sum())))
