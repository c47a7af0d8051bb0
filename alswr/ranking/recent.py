"""What sold lately: the baseline that a model of a changing catalogue has to beat."""

from dataclasses import dataclass

import numpy as np

from alswr.data.batch import TICKS_PER_SECOND
from alswr.data.distributing import EntryBlock
from alswr.data.ids import Ids
from alswr.datasets.dataset import Dataset

_DAY = 86_400 * TICKS_PER_SECOND
_LONGEST_WINDOW = 30 * _DAY
_WINDOWS_IN_A_SPAN = 4


@dataclass(frozen=True)
class Recent:
    counts: np.ndarray
    """How many events each of this rank's items had in the window."""
    window: tuple[int, int]
    """Its first and last moment."""

    @property
    def days(self) -> float:
        return (self.window[1] - self.window[0]) / _DAY

    def moved(self, items: Ids, others: Ids) -> Recent:
        """Collective. From one dictionary of items to another, where new items count 0."""
        counts = np.append(items.group.allgatherv(self.counts, items.partition), np.int32(0))
        return Recent(counts[items.numbers(others.local)], self.window)

    def extended(self, later: Recent) -> Recent:
        """With the counts of further rows, on the same items."""
        window = self.window[0], max(self.window[1], later.window[1])
        return Recent(self.counts + later.counts, window)


def recent_counts(
    dataset: Dataset, *, explicit: bool = False, since: int | None = None
) -> Recent | None:
    """Collective. The primary action's late events, or None without times.

    Call it before the dataset's matrix is taken. Unless values are ratings, only likes count.
    """
    if not dataset.has_times():
        return None
    group, entries = dataset.group, dataset.actions[dataset.primary]
    first, last = dataset.extremes("time")
    if since is None:
        since = last - min(_LONGEST_WINDOW, (last - first) // _WINDOWS_IN_A_SPAN)

    def late_items(block: EntryBlock) -> np.ndarray:
        late = block.fields["time"] >= since
        if not explicit and "value" in block.fields:
            late &= block.fields["value"] > 0
        return block.fields["column"][late]

    counts = np.zeros(entries.items.total, np.int64)
    for items in group.threads.map(late_items, entries.blocks):
        counts += np.bincount(items, minlength=len(counts))
    own = group.sum(counts)[entries.items.partition.own]
    return Recent(own.clip(max=2**31 - 1).astype(np.int32), (since, last))
