"""Rows in order of length, distributed cyclically over the ranks to even out skewed work."""

from dataclasses import dataclass

import numpy as np

from alswr.data.routing import Route, fetch_rows
from alswr.data.sparse import SparseRows
from alswr.kernels.product import Postings, cut_rows
from alswr.kernels.topk import Lists
from alswr.linalg.postings import index_rows, joined, packed, runs
from alswr.neighbors.measures import Measured
from alswr.parallel.compact import alltoallv_compact
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets


@dataclass(frozen=True)
class CyclicRows:
    """A table in order of length. The row in place p is held by rank p % ranks."""

    group: Group
    measured: Measured
    order: np.ndarray
    """The number of the row in each place."""
    held: SparseRows
    held_order: np.ndarray

    @classmethod
    def of(cls, group: Group, measured: Measured) -> CyclicRows:
        order = np.argsort(-measured.counts, kind="stable").astype(np.int32)
        held, mine = measured.rows, order[group.rank :: group.size]
        if group.size == 1:
            return cls(group, measured, order, held, mine)
        wanted = np.sort(mine)
        held = Route(group, group.partition(len(held)), wanted).sparse(held)
        return cls(group, measured, order, held, wanted.searchsorted(mine))

    @property
    def mine(self) -> np.ndarray:
        return np.ascontiguousarray(self.order[self.group.rank :: self.group.size])

    def share(self, start: int, stop: int) -> slice:
        """Where the places from `start` up to `stop` stand among this rank's rows."""
        return slice(*(len(range(self.group.rank, end, self.group.size)) for end in (start, stop)))

    def by_holder(self, start: int, stop: int) -> np.ndarray:
        """These places, counted from `start`, rank by rank."""
        return np.argsort(np.arange(start, stop) % self.group.size, kind="stable")

    def index(self, start: int, stop: int, columns: Partition) -> Postings:
        """Collective. The postings of these places, on every rank. Each makes its `columns`."""
        group, narrow = self.group, self.measured.in_halves
        mine = runs(self.held, self.held_order[self.share(start, stop)])
        if group.size == 1:
            return index_rows(group.threads, mine, self.held.width, narrow)
        cuts = np.empty((group.size + 1, len(mine.starts)), np.int64)
        cut_rows(mine, columns.bounds, cuts)
        counts = np.diff(cuts, axis=0)
        starts = offsets(group.alltoallv(counts.ravel(), *self._row_counts(start, stop)[::-1]))
        sending = counts.sum(1)
        receiving = group.alltoall(sending)
        own_columns, values = (
            alltoallv_compact(
                group, packed(array, cuts[:-1].ravel(), counts.ravel()), sending, receiving
            )
            for array in (mine.columns, mine.values)
        )
        own_columns -= columns.start
        rows = SparseRows(starts, own_columns, values, columns.size)
        in_order = runs(rows, np.argsort(self.by_holder(start, stop)))
        return joined(group, index_rows(group.threads, in_order, columns.size, narrow))

    def _row_counts(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """How many of these places each rank holds, and this rank's number for each rank."""
        held = np.bincount(np.arange(start, stop) % self.group.size, minlength=self.group.size)
        return held, np.full(self.group.size, held[self.group.rank])

    def merge(self, lists: Lists, start: int, stop: int) -> Lists:
        """Collective. From every rank's lists for these places, the best of this rank's share."""
        ranks = self.group.size
        if ranks == 1:
            return lists
        heaps = lists.heaps[self.by_holder(start, stop)]
        heaps = self.group.alltoallv(heaps, *self._row_counts(start, stop))
        first, *others = np.split(heaps, ranks)
        return Lists(first).merged(Lists(np.hstack(others)))

    def returned(self, lists: Lists) -> Lists:
        """Collective. From the lists of the rows that this rank holds, those of its own rows."""
        group, total = self.group, len(self.order)
        owned = group.partition(len(self.measured.rows))
        numbers = np.empty(total, np.int64)
        numbers[self.order[self.by_holder(0, total)]] = np.arange(total)
        wanted = numbers[owned.own]
        return Lists(fetch_rows(group, group.partition(len(lists)), lists.heaps, wanted))
