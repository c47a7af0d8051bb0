"""The interactions of users with items, partitioned by rows and by columns."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from alswr.data.distributing import BLOCK_ENTRIES, EntryBlock, distribute
from alswr.data.entry_times import EntryTimes
from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.kernels import grouping
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans_by_work


@dataclass(frozen=True)
class Summary:
    users: int
    items: int
    ratings: int
    """After repeated pairs were merged."""
    duplicates: int
    value_min: float
    value_max: float


class Copy(Protocol):
    """Some of a matrix's entries in another layout."""

    def assign(self, changed: SparseRows) -> None:
        """Collective. Take new values for some entries of this rank's users."""


@dataclass
class Matrix:
    group: Group
    users: Ids
    items: Ids
    by_user: SparseRows
    """This rank's users. Columns are global item numbers."""
    summary: Summary
    times: EntryTimes | None = None
    """Of the entries of `by_user`, if they were asked for."""
    _by_item: SparseRows | None = field(default=None, init=False, repr=False)
    item_copy: Copy | None = field(default=None, init=False, repr=False)
    """The layout from which items were last solved."""

    def by_item(self) -> SparseRows:
        """Collective. This rank's items, with global user numbers for columns. Made once."""
        if self._by_item is None:
            self._by_item = transpose(
                self.group, self.by_user, self.users.partition, self.items.partition
            )
        return self._by_item

    def assign(self, places: np.ndarray, values: np.ndarray | float) -> None:
        """Collective. Overwrite these ascending entries of `by_user`, and every copy of them."""
        self.by_user.values[places] = values
        changed = self.by_user.entries(places)
        if self._by_item is not None:
            assign_transposed(self, self._by_item, changed)
        if self.item_copy is not None:
            self.item_copy.assign(changed)

    def without_zeros(self) -> Matrix:
        """The summary stays that of the input."""
        if not self.summary.value_min <= 0 <= self.summary.value_max:
            return self
        keep = self.by_user.values != 0
        times = self.times and replace(self.times, steps=self.times.steps[keep])
        return replace(self, by_user=self.by_user.where(keep), times=times)


def column_counts(group: Group, local: SparseRows) -> np.ndarray:
    """Collective. How many entries each column has, over all ranks."""
    return group.sum(local_counts(local))


def local_counts(local: SparseRows) -> np.ndarray:
    """How many entries each column has on this rank."""
    counts = np.zeros(local.width, np.int64)
    grouping.tally(local.columns, 0, counts)
    return counts


def assign_transposed(matrix: Matrix, by_item: SparseRows, changed: SparseRows) -> None:
    """Collective. Copy some entries of this rank's users to the owners of their items."""
    arrived = transpose(matrix.group, changed, matrix.users.partition, matrix.items.partition)
    by_item.assign(arrived.entry_rows(), arrived.columns, arrived.values)


def transpose(group: Group, local: SparseRows, rows: Partition, columns: Partition) -> SparseRows:
    """Collective. From this rank's block of `rows` to its block of `columns`."""

    def part(span: tuple[int, int]) -> EntryBlock:
        block, first = local.block(*span), rows.start + span[0]
        fields = {"column": block.entry_rows(first), "value": block.values}
        return EntryBlock((first,), block.columns, fields)

    blocks = group.threads.map(part, spans_by_work(local.starts, BLOCK_ENTRIES))
    starts, fields = distribute(group, columns, blocks, {"column": np.int32, "value": np.float32})
    return SparseRows(starts, fields["column"], fields["value"], rows.total)
