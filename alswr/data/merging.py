"""Adds later entries to a matrix, without going back to the ids of every entry."""

import numpy as np
import polars as pl

from alswr.data.building import Entries, assemble
from alswr.data.distributing import PIECE_ENTRIES, Piece
from alswr.data.ids import Ids, number_ids
from alswr.data.matrix import Matrix, column_counts
from alswr.data.sparse import SparseRows
from alswr.kernels import grouping
from alswr.options.reading import Duplicates
from alswr.parallel.group import Group
from alswr.parallel.partition import spans_by_work


def merged(
    group: Group, users: Ids, items: Ids, rows: SparseRows, later: Matrix, duplicates: Duplicates
) -> Matrix:
    """Collective. `rows` and then `later`, on the ids of both."""
    tables = (users, items, rows), (later.users, later.items, later.by_user)
    all_users, user_numbers = _union(group, [(ids, own.counts) for ids, _, own in tables])
    all_items, item_numbers = _union(group, [(ids, _counts(ids, own)) for _, ids, own in tables])
    pieces = []
    for age, (ids, _, own) in enumerate(tables):
        order = age, ids.partition.start
        pieces += _pieces(group, own, user_numbers[age], group.allgatherv(item_numbers[age]), order)
    entries = Entries(all_users, all_items, pieces, frozenset({"column", "value"}))
    return assemble(group, entries, duplicates)


def _union(group: Group, sides: list[tuple[Ids, np.ndarray]]) -> tuple[Ids, list[np.ndarray]]:
    """From ids and their numbers of entries: one dictionary, and each side's numbers in it."""
    ids = pl.concat([own.local.to_frame() for own, _ in sides], how="vertical_relaxed")
    union, numbers = number_ids(group, ids.to_series(), np.concatenate([n for _, n in sides]))
    return union, np.split(numbers, [len(sides[0][0].local)])


def _counts(items: Ids, rows: SparseRows) -> np.ndarray:
    return column_counts(items.group, rows)[items.partition.start : items.partition.stop]


def _pieces(
    group: Group, rows: SparseRows, users: np.ndarray, items: np.ndarray, order: tuple[int, int]
) -> list[Piece]:
    def piece(span: tuple[int, int]) -> Piece:
        block = rows.block(*span)
        grouping.renumber(columns := block.columns.copy(), items)
        owners = np.repeat(users[slice(*span)], block.counts)
        return Piece((*order, span[0]), owners, {"column": columns, "value": block.values})

    return group.threads.map(piece, spans_by_work(rows.starts, PIECE_ENTRIES))
