"""Sends entries to the ranks that own their rows, and groups them by row."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from alswr.kernels import grouping
from alswr.parallel.compact import alltoallv_compact
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets

BLOCK_ENTRIES = 1 << 20


@dataclass
class EntryBlock:
    """A bounded run of entries: global row numbers, and named arrays of the same length."""

    order: tuple[int, ...]
    rows: np.ndarray
    fields: dict[str, np.ndarray]


def distribute(
    group: Group, partition: Partition, blocks: list[EntryBlock], dtypes: dict[str, type]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Collective. This rank's row starts, and each field grouped by row in the blocks' order.

    The blocks are emptied on the way, so that little more than one copy is ever held.
    """
    if group.size > 1:
        blocks = _send_to_owners(group, partition, blocks, dtypes)
    blocks.sort(key=lambda block: block.order)
    grouped = _group_rows(group, blocks, partition.start, partition.size, dtypes)
    blocks.clear()
    return grouped


def _send_to_owners(
    group: Group, partition: Partition, blocks: list[EntryBlock], dtypes: dict[str, type]
) -> list[EntryBlock]:
    def is_mine(block: EntryBlock) -> bool:
        rows = block.rows
        return not len(rows) or (partition.start <= rows.min() and rows.max() < partition.stop)

    # In a file sorted by user, most blocks are already where they belong.
    stays = [is_mine(block) for block in blocks]
    received = [block for block, stay in zip(blocks, stays, strict=True) if stay]
    blocks[:] = [block for block, stay in zip(blocks, stays, strict=True) if not stay]
    nothing = EntryBlock((), np.zeros(0, np.int32), {k: np.zeros(0, v) for k, v in dtypes.items()})

    def send(order: tuple[int, ...], sending: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
        receiving, parts = group.alltoall(sending), {}
        for name in list(arrays):
            arrived = alltoallv_compact(group, arrays.pop(name), sending, receiving)
            parts[name] = np.split(arrived, np.cumsum(receiving))
        for sender, theirs in enumerate(group.gather_all(order)):
            if receiving[sender]:
                fields = {name: parts[name][sender] for name in dtypes}
                received.append(EntryBlock(theirs, parts["rows"][sender], fields))

    # Between hosts, each block travels while the next is sorted by owner.
    rounds, overlaps, waits = max(group.gather_all(len(blocks))), group.host_count() > 1, []
    for _ in range(rounds):
        block = blocks.pop() if blocks else nothing
        task = partial(send, block.order, *_by_owner(block, partition, dtypes))
        waits.append(group.in_background(task) if overlaps else task)
        while len(waits) > overlaps:
            waits.pop(0)()
    for wait in waits:
        wait()
    return received


def _by_owner(
    block: EntryBlock, partition: Partition, dtypes: dict[str, type]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """How many entries go to each rank, and the rows and fields in that order."""
    owners = np.empty(len(block.rows), np.int32)
    grouping.find_owners(block.rows, partition.bounds, owners)
    sending, arrays = np.zeros(len(partition.counts), np.int64), {}
    grouping.tally(owners, 0, sending)
    for name in ("rows", *dtypes):
        array = block.rows if name == "rows" else block.fields[name]
        arrays[name] = np.empty_like(array)
        grouping.scatter(owners, 0, offsets(sending), _raw(array), _raw(arrays[name]))
    return sending, arrays


def _group_rows(
    group: Group, blocks: list[EntryBlock], first_row: int, rows: int, dtypes: dict[str, type]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A stable counting sort. Each thread takes consecutive blocks and has cursors of its own."""
    sizes = offsets([len(block.rows) for block in blocks])
    total = int(sizes[-1])
    share_count = max(1, min(group.threads.count, len(blocks), total // (2 * rows + 1)))
    cuts = np.searchsorted(sizes, np.arange(1, share_count) * total / share_count)
    shares = list(enumerate(np.split(np.arange(len(blocks)), cuts)))
    cursors = np.zeros((share_count, rows), np.int64)

    def count(share: tuple[int, np.ndarray]) -> None:
        for index in share[1]:
            grouping.tally(blocks[index].rows, first_row, cursors[share[0]])

    group.threads.map(count, shares)
    starts = offsets(cursors.sum(axis=0))
    cursors = np.cumsum(cursors, axis=0) - cursors + starts[:-1]

    def place(name: str) -> np.ndarray:
        target: np.ndarray = np.empty(total, dtypes[name])

        def place_share(share: tuple[int, np.ndarray]) -> None:
            own = cursors[share[0]].copy()
            for index in share[1]:
                source = _raw(blocks[index].fields.pop(name))
                grouping.scatter(blocks[index].rows, first_row, own, source, _raw(target))

        group.threads.map(place_share, shares)
        return target

    return starts, {name: place(name) for name in dtypes}


def _raw(array: np.ndarray) -> np.ndarray:
    """Floats move as integers, which saves a compilation."""
    return array.view(f"i{array.itemsize}")
