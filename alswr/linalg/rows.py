"""Sizes and copies of rows that may be dense or sparse."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.kernels.rows import square_norms
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans

AnyRows = SparseRows | np.ndarray

_BLOCK_FLOATS = 1 << 18
_LARGEST = float(np.finfo(np.float32).max)


class NotFinite(InputError):
    """A row holds a number that cannot be worked with. Its caller may know the row's name."""

    row = 0

    @classmethod
    def at(cls, row: int, name: object) -> NotFinite:
        error = cls(f"row {name} holds NaN, infinity, or a number beyond {_LARGEST:.2g}")
        error.row = row
        return error


@contextmanager
def rows_named(ids: Ids) -> Iterator[None]:
    """Collective. An error about a row's numbers gives its id."""
    try:
        yield
    except NotFinite as error:
        raise NotFinite.at(error.row, ids.names(np.array([error.row]))[0]) from None


def block_slices(rows: np.ndarray, floats: int = _BLOCK_FLOATS) -> list[slice]:
    """Runs of rows that fit the cache."""
    return [slice(*span) for span in spans(len(rows), floats // rows.shape[1] + 1)]


def largest_value(group: Group, rows: AnyRows, origin: np.ndarray | float = 0.0) -> float:
    """Collective. The largest size of any rank's numbers, less `origin`. Raises `NotFinite`."""
    table: np.ndarray = rows.values[:, None] if isinstance(rows, SparseRows) else rows

    def largest(own: slice) -> float:
        block = table[own] if isinstance(origin, float) else table[own] - origin
        return max(block.max(), -block.min())

    mine = float(np.max([0, *group.threads.map(largest, block_slices(table))]))
    found = float(np.max(group.gather_all(mine)))
    if found <= _LARGEST:
        return found
    bad = np.flatnonzero(~(np.abs(table) <= _LARGEST).all(1))[:1]
    bad = rows.starts.searchsorted(bad, "right") - 1 if isinstance(rows, SparseRows) else bad
    firsts = group.allgatherv(bad + group.partition(len(rows)).start)
    if len(firsts):
        raise NotFinite.at(int(firsts[0]), firsts[0])
    return found


def square_lengths(rows: AnyRows) -> np.ndarray:
    """In float64."""
    if not isinstance(rows, SparseRows):
        return np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
    square_norms(rows.starts, rows.values, squares := np.empty(len(rows)))
    return squares


def unit_rows(rows: AnyRows, each: Callable[..., Any] = map) -> Any:
    """A float32 copy whose rows have length 1, or else 0. `each` may map over threads."""

    def lengths(own: AnyRows) -> np.ndarray:
        squares = square_lengths(own)
        return np.sqrt(np.where(squares == 0, 1, squares))

    if isinstance(rows, SparseRows):
        values = rows.values / np.repeat(lengths(rows), rows.counts)
        return replace(rows, values=values.astype(np.float32))
    out = np.empty(rows.shape, np.float32)

    def scale(own: slice) -> None:
        block = np.ascontiguousarray(rows[own], np.float64)
        out[own] = block / lengths(block)[:, None]

    list(each(scale, block_slices(rows)))
    return out


def shared_rows(group: Group, shards: Partition, rows: AnyRows, numbers: np.ndarray) -> Any:
    """Collective. The rows with these global numbers, which all ranks name alike."""
    owners = shards.owners(numbers)
    mine = numbers[owners == group.rank] - shards.start
    places = np.argsort(np.argsort(owners, kind="stable"))
    if isinstance(rows, SparseRows):
        return rows.take(mine).gathered(group).take(places)
    return group.allgatherv(rows[mine])[places]
