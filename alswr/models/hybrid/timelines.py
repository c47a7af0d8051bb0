"""Users' liked events in order of time, and how a history becomes weighted inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alswr.data.batch import TICKS_PER_SECOND
from alswr.data.building import merge_rows
from alswr.data.cells import holds
from alswr.data.events import NO_TIMES, Events
from alswr.data.sparse import SparseRows
from alswr.kernels import hybrid
from alswr.kernels.product import Runs
from alswr.linalg.postings import packed, runs
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans, spans_by_work
from alswr.parallel.threads import Threads

_TASK_EVENTS = 1 << 18


@dataclass(frozen=True)
class Recency:
    """How much each item of a history counts."""

    order_power: float = 0.0
    """The n-th latest event counts n to the power of minus this."""
    half_life: float = math.inf
    """An event this many seconds old counts a half, and one three times as old a quarter."""
    own_clock: bool = False
    """Whether ages count from the user's latest event, and not from the end of the data."""
    repeat_power: float = 0.0
    """0 counts only an item's latest event, and 1 adds up all of them."""
    window: int = 2**31 - 1
    length_power: float = 0.0
    """All weights are multiplied by their sum to this power."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Recency:
        return cls(
            **{name: settings[name] for name in cls.__dataclass_fields__ if name in settings}
        )


@dataclass(frozen=True)
class Timelines:
    """Rows of one action's events, the earliest first. Rows may share events, as prefixes do."""

    events: Runs
    """Columns are ids of the action, and values are seconds before the end of the data."""
    width: int
    now: float = 0.0
    """The age of the present, which is above 0 while the latest events are hidden."""

    @classmethod
    def of(cls, rows: SparseRows) -> Timelines:
        return cls(runs(rows, slice(None)), rows.width)

    def __len__(self) -> int:
        return len(self.events.starts)

    @property
    def counts(self) -> np.ndarray:
        return self.events.stops - self.events.starts

    def take(self, rows: np.ndarray | slice, stops: np.ndarray | None = None) -> Timelines:
        """These rows, which end at `stops` if those are given."""
        events = rows_of(self.events, rows)
        return replace(self, events=events if stops is None else events._replace(stops=stops))

    def weighed(self, threads: Threads, recency: Recency) -> Runs:
        """Each row's distinct items with their weights, the latest first."""
        out = room_for([(self, recency)])

        def weigh(span: tuple[int, int]) -> None:
            rows = slice(*span)
            self.take(rows).append_to(rows_of(out, rows), recency, 0)

        threads.map(weigh, spans_by_work(offsets(self.counts + 1), _TASK_EVENTS))
        return out

    def append_to(self, out: Runs, recency: Recency, first: int) -> None:
        """Add each row's weighted items to its row of `out`, as columns from `first` on."""
        longest = min(int(self.counts.max(initial=0)), recency.window)
        decay = hybrid.Decay(
            (np.arange(1.0, longest + 1) ** -recency.order_power).astype(np.float32),
            1 / recency.half_life,
            math.inf if recency.own_clock else float(self.now),
            float(recency.repeat_power),
            float(recency.length_power),
        )
        scratch = np.empty(self.width, np.int32), np.empty(longest, np.float32)
        hybrid.weigh_events(self.events, decay, first, *scratch, out)


def liked_events(events: Events, merged: SparseRows, end: int) -> SparseRows:
    """The events that are likes, with their ages in seconds before the time `end` for values.

    An item whose values add up to no more than 0, such as one that was returned, has none.
    """
    rows = events.rows
    if (rows.values <= 0).any():
        liked = holds(merged.where(merged.values > 0), rows.entry_rows(), rows.columns)
        events = events.where(liked & (rows.values > 0))
    ages = np.zeros(len(events.rows.columns), np.float32)
    for start, stop in spans(len(events.times), _TASK_EVENTS):
        ages[start:stop] = (end - events.times[start:stop]) / TICKS_PER_SECOND
    return replace(events.rows, values=ages)


def room_for(weighted: Sequence[tuple[Timelines, Recency]]) -> Runs:
    """Empty rows that can take all of these timelines' items."""
    starts = offsets(sum(np.minimum(own.counts, recency.window) for own, recency in weighted))
    columns, values = np.zeros(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    return Runs(starts[:-1], starts[:-1].copy(), columns, values)


def rows_of(whole: Runs, rows: np.ndarray | slice) -> Runs:
    return whole._replace(starts=whole.starts[rows], stops=whole.stops[rows])


def compacted(rows: Runs, width: int) -> SparseRows:
    """A copy without the gaps. Columns keep their order."""
    counts = rows.stops - rows.starts
    columns, values = (packed(own, rows.starts, counts) for own in (rows.columns, rows.values))
    return SparseRows(offsets(counts), columns, values, width)


def as_matrix(group: Group, rows: Runs, width: int) -> SparseRows:
    """A copy with ascending columns, in which repeats are added up."""
    return merge_rows(group, compacted(rows, width), NO_TIMES, "sum")[0]
