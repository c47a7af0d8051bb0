"""Where the entries lie from which items are solved.

A rare item's entries go to its owner, who fetches its users' vectors. A shared item's entries
stay with their users, and every rank adds its part to the item's equations.
"""

from typing import Literal, NamedTuple

import numpy as np

from alswr.data.matrix import Matrix, assign_transposed, local_counts, transpose
from alswr.data.routing import UnorderedRoute
from alswr.data.sparse import SparseRows
from alswr.kernels import cells
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, even_work, offsets

Order = Literal["by item", "by user"]


class SharedBlock(NamedTuple):
    """Shared items whose sums travel together. Every rank solves an even part of them."""

    items: np.ndarray
    entries: SparseRows
    """This rank's, with its users and these items both numbered from 0."""
    solvers: Partition
    own: slice
    """Where this rank's part stands among all the shared items that it solves."""


class ItemLayout:
    """Creating it and every method are collective."""

    def __init__(
        self, matrix: Matrix, rare: np.ndarray, shared: list[np.ndarray], order: Order
    ) -> None:
        """`rare` is a mask of all items. `shared` has each block's items, which ascend."""
        self._matrix, self._order = matrix, order
        group, by_user, owners = matrix.group, matrix.by_user, matrix.items.partition
        self._rare, self._counts = rare, None if rare.all() else local_counts(by_user)
        if self._counts is None:
            self.rare = matrix.by_item()
        else:
            kept = self._only(np.flatnonzero(rare), keeps_numbers=True)
            self.rare = transpose(group, kept, matrix.users.partition, owners)
            del kept
        self.blocks: list[SharedBlock] = []
        if shared:
            self._share(group, shared)

    def holds(self, rare: np.ndarray, shared: list[np.ndarray], order: Order) -> bool:
        """Whether it was made from these. It does not communicate."""
        mine, theirs = [self._rare, *(block.items for block in self.blocks)], [rare, *shared]
        is_alike = len(mine) == len(theirs) and (order == self._order or not shared)
        return is_alike and all(map(np.array_equal, mine, theirs))

    def assign(self, changed: SparseRows) -> None:
        if self._counts is not None:
            assign_transposed(self._matrix, self.rare, changed)
        if not self.blocks:
            return
        places = _numbers(np.concatenate([block.items for block in self.blocks]), changed.width)
        places, users, first = places[changed.columns], changed.entry_rows(), 0
        for block in self.blocks:
            here = np.flatnonzero((first <= places) & (places < first + len(block.items)))
            rows, columns = users[here], places[here] - first
            if self._order == "by item":
                rows, columns = columns, rows
            block.entries.assign(rows, columns, changed.values[here])
            first += len(block.items)

    def _share(self, group: Group, shared: list[np.ndarray]) -> None:
        if self._order == "by user":
            entries = [self._only(items) for items in shared]
        else:
            whole, ends = self._transposed(np.concatenate(shared)), offsets(list(map(len, shared)))
            entries = [whole.block(ends[n], ends[n + 1]) for n in range(len(shared))]
        first = 0
        for items, own in zip(shared, entries, strict=True):
            solvers = group.share(len(items))
            self.blocks.append(SharedBlock(items, own, solvers, slice(first, first + solvers.size)))
            first += solvers.size
        owners = self._matrix.items.partition
        solved = np.concatenate([b.items[b.solvers.own] for b in self.blocks])
        self.to_solvers = UnorderedRoute(group, owners, solved)
        everyones = group.allgatherv(solved)
        returning = np.flatnonzero(owners.owners(everyones) == group.rank)
        self.to_owners = UnorderedRoute(group, group.partition(len(solved)), returning)
        self.owned = everyones[returning] - owners.start
        """This rank's own shared items, in the order in which `to_owners` brings them."""

    def _only(self, items: np.ndarray, *, keeps_numbers: bool = False) -> SparseRows:
        assert self._counts is not None
        rows = self._matrix.by_user
        numbers, width = _numbers(items, rows.width), len(items)
        if keeps_numbers:
            numbers[items], width = items, rows.width
        return rows.renumbered(numbers, width, self._counts[items].sum())

    def _transposed(self, items: np.ndarray) -> SparseRows:
        """A counting sort, in which each thread takes consecutive users."""
        rows, threads = self._matrix.by_user, self._matrix.group.threads
        shares = even_work(
            rows.starts, min(threads.count, 1 + len(rows.columns) // rows.width // 4)
        )
        counts = np.array(threads.map(lambda span: local_counts(rows.block(*span))[items], shares))
        starts, numbers = offsets(counts.sum(axis=0)), _numbers(items, rows.width)
        cursors = np.ascontiguousarray(np.cumsum(counts, axis=0) - counts + starts[:-1])
        new = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)

        def place(share: int) -> None:
            first, last = shares[share]
            own = rows.starts[first : last + 1], rows.columns, rows.values
            cells.transpose_columns(*own, first, numbers, cursors[share], *new)

        threads.map(place, range(len(shares)))
        return SparseRows(starts, *new, len(rows))


def _numbers(items: np.ndarray, total: int) -> np.ndarray:
    numbers = np.full(total, -1, np.int32)
    numbers[items] = np.arange(len(items))
    return numbers
