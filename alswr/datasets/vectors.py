"""Embeddings as labelled rows: an array, a .npy file or a column of lists."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.datasets.labeled_rows import LabeledRows, row_ids
from alswr.datasets.options import TableOptions
from alswr.errors import InputError
from alswr.io.columns.names import find_column
from alswr.io.files import local_copy
from alswr.io.options import ReadOptions
from alswr.io.places import explained
from alswr.io.tables import read_typed_table
from alswr.parallel.group import Group


def array_embeddings(group: Group, source: Any) -> LabeledRows:
    """Collective. The rows of an array or of a .npy file, named by their numbers."""
    with group.agreed(), opened_array(source) as whole:
        array = whole()
        share = group.share(len(array))
        rows = as_floats(array[share.own])
    return LabeledRows(Ids.from_shards(group, pl.Series(share.own_numbers())), rows)


@contextmanager
def opened_array(source: Any) -> Iterator[Callable[[], np.ndarray]]:
    """A function that gives the array. It maps a file anew, so pages that were read are freed."""
    if isinstance(source, np.ndarray):
        yield lambda: _checked(source)
        return

    def mapped() -> np.ndarray:
        with explained("read", source, (ValueError, EOFError)):
            return _checked(np.load(path, mmap_mode="r", allow_pickle=False))

    with ExitStack() as stack:
        with explained("read", source):
            path = stack.enter_context(local_copy(source))
        yield mapped


def _checked(array: Any) -> np.ndarray:
    if getattr(array, "ndim", 0) != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise InputError("embeddings must be a two-dimensional array of numbers, and not empty")
    return array


def as_floats(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows, np.float32 if rows.dtype.itemsize <= 4 else np.float64)


def table_embeddings(
    group: Group, source: Any, reading: ReadOptions, layout: TableOptions
) -> LabeledRows:
    """Collective. The rows of a column of lists."""
    table, is_typed = read_typed_table(group, source, reading, [layout.id_col, layout.vector_col])
    name = vector_column(table, layout)
    ids, numbers = row_ids(group, table, layout, [name], np.ones(len(table)), is_typed)
    column = table[name].cast(pl.List(pl.Float32))
    lengths = column.list.len().fill_null(0).to_numpy()
    width = max(group.gather_all(int(lengths.max(initial=1))))
    ragged = ids.names(numbers[lengths != width][:1])
    with group.agreed():
        if len(ragged):
            raise InputError(
                f"the vector of {ragged[0]} does not have {width} numbers, as others do"
            )
    rows = column.list.to_array(width).to_numpy().reshape(-1, width)
    return LabeledRows(ids, sent_to_owners(ids, numbers, rows))


def sent_to_owners(ids: Ids, numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Collective. The rows of this rank's ids, in order. Each id is once among all `numbers`."""
    group, order = ids.group, np.argsort(numbers)
    if group.size == 1:
        return rows.take(order, axis=0)
    sending = np.bincount(ids.partition.owners(numbers), minlength=group.size)
    receiving = group.alltoall(sending)
    places = np.argsort(group.alltoallv(numbers[order], sending, receiving))
    return group.alltoallv(rows.take(order, axis=0), sending, receiving).take(places, axis=0)


def vector_column(table: pl.DataFrame, layout: TableOptions) -> str:
    lists = list_columns(table)
    if layout.vector_col is None:
        if len(lists) != 1:
            raise InputError(f"the table has {len(lists)} columns of lists; give --vector-col")
        return lists[0]
    name = find_column(table.columns, layout.vector_col, "--vector-col")
    if name not in lists:
        raise InputError(f"column {name} holds {table[name].dtype}, not lists of numbers")
    return name


def list_columns(table: pl.DataFrame) -> list[str]:
    return [
        name
        for name, dtype in table.schema.items()
        if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()
    ]
