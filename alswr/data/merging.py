"""Adds later entries to a matrix, without going back to the ids of every entry."""

from dataclasses import replace

import numpy as np
import polars as pl

from alswr.data.building import Entries, assemble
from alswr.data.distributing import BLOCK_ENTRIES, EntryBlock
from alswr.data.entry_times import UNKNOWN, EntryTimes
from alswr.data.ids import Ids, common_type, number_ids
from alswr.data.matrix import Matrix, column_counts
from alswr.data.options import Duplicates
from alswr.data.sparse import SparseRows
from alswr.kernels import grouping
from alswr.parallel.group import Group
from alswr.parallel.partition import spans_by_work


def merged(
    users: Ids,
    items: Ids,
    rows: SparseRows,
    times: EntryTimes | None,
    later: Matrix,
    duplicates: Duplicates,
) -> Matrix:
    """Collective. `rows` and then `later`, on the ids of both.

    If only one of them has times, `later` counts as the later.
    """
    group = users.group
    tables = (users, items, rows), (later.users, later.items, later.by_user)
    all_users, user_numbers = union_of(group, [(ids, own.counts) for ids, _, own in tables])
    all_items, item_numbers = union_of(group, [(ids, _counts(ids, own)) for _, ids, own in tables])
    clocks: list[EntryTimes | int | None] = [None, None]
    if times:
        clocks = [times, later.times or times.latest(group)]
    elif later.times:
        clocks = [UNKNOWN, later.times]
    blocks = []
    for age, (ids, _, own) in enumerate(tables):
        numbers = user_numbers[age], group.allgatherv(item_numbers[age])
        blocks += _blocks(group, own, clocks[age], *numbers, (age, ids.partition.start))
    fields = frozenset({"column", "value"} | ({"time"} if times or later.times else set()))
    return assemble(
        group, Entries(all_users, all_items, blocks, fields), duplicates, keep_times=True
    )


def union_of(group: Group, sides: list[tuple[Ids, np.ndarray]]) -> tuple[Ids, list[np.ndarray]]:
    """Collective. From ids and their entry counts: one dictionary, and their numbers in it."""
    ids = pl.concat([own.local.to_frame() for own, _ in sides], how="vertical_relaxed")
    union, numbers = number_ids(group, ids.to_series(), np.concatenate([n for _, n in sides]))
    union = replace(union, given_type=common_type([own.given_type for own, _ in sides]))
    return union, np.split(numbers, np.cumsum([len(own.local) for own, _ in sides[:-1]], dtype=int))


def _counts(items: Ids, rows: SparseRows) -> np.ndarray:
    return column_counts(items.group, rows)[items.partition.own]


def _blocks(
    group: Group,
    rows: SparseRows,
    times: EntryTimes | int | None,
    users: np.ndarray,
    items: np.ndarray,
    order: tuple[int, int],
) -> list[EntryBlock]:
    def part(span: tuple[int, int]) -> EntryBlock:
        block = rows.block(*span)
        grouping.renumber(columns := block.columns.copy(), items)
        owners = np.repeat(users[slice(*span)], block.counts)
        fields = {"column": columns, "value": block.values}
        if isinstance(times, EntryTimes):
            fields["time"] = times.ticks(slice(rows.starts[span[0]], rows.starts[span[1]]))
        elif times is not None:
            fields["time"] = np.full(len(columns), times, np.int64)
        return EntryBlock((*order, span[0]), owners, fields)

    return group.threads.map(part, spans_by_work(rows.starts, BLOCK_ENTRIES))
