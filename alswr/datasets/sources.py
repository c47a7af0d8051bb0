"""Turns each kind of source that `similar` takes into named rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.batch import Batch, id_type_name
from alswr.data.ids import Ids, number_ids
from alswr.data.matrix import Matrix
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import Dataset, load_dataset
from alswr.datasets.feedback import has_returns
from alswr.datasets.options import Side, TableOptions, TextOptions
from alswr.datasets.text import Corpus, Vocabulary, rows_and_vocabulary
from alswr.errors import InputError
from alswr.io.columns.choice import Choice, Known
from alswr.io.columns.names import find_column
from alswr.io.columns.values import are_integers, id_texts
from alswr.io.files import local_copy
from alswr.io.options import ReadOptions
from alswr.io.places import explained
from alswr.io.tables import read_typed_table
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

# Comparing a document costs about as much as this many more bytes of it.
_DOCUMENT_BYTES = 100


@dataclass(frozen=True)
class LabeledRows:
    """This rank's ids, and a sparse or dense row for each."""

    ids: Ids
    rows: SparseRows | np.ndarray
    columns: Ids | None = None
    """The ids of sparse rows' columns."""
    vocabulary: Vocabulary | None = None
    """Of documents."""


def interactions(
    group: Group, sources: Sequence[Any], reading: ReadOptions, of: Side
) -> list[LabeledRows]:
    """Collective. Items by their users, or users by their items, over the same columns."""
    if reading.names_actions:
        raise InputError("--action-col is for cooccur, whose model similar can then list")

    def swapped(batches: Iterator[Batch]) -> Iterator[Batch]:
        other = {"user": "item", "item": "user"}
        for batch in batches:
            types = {other[role]: name for role, name in batch.id_types.items()}
            yield Batch(batch.rows.rename(other), batch.order, types)

    # Actions share their users, so it is with those that two tables' rows are compared.
    swap = of == "users" and len(sources) > 1
    also = dict(zip(["against"], sources[1:], strict=False))
    try:
        screen = swapped if swap else iter
        dataset = load_dataset(group, sources[0], reading, also=also, screen=screen)
    except InputError as error:
        if "holds fractions" not in error.message:
            raise
        remedy = "if the rows are points, give them as an array, a .npy file or a column of lists"
        raise error.with_message(f"{error.message}; {remedy}") from None
    matrices = [_kept(dataset, name, reading) for name in dataset.actions]
    if merged := sum(matrix.summary.duplicates for matrix in matrices):
        group.say(f"Merged {merged:,} repeated pairs")
    if of == "users" and not swap:
        return [LabeledRows(matrix.users, matrix.by_user, matrix.items) for matrix in matrices]
    return [LabeledRows(matrix.items, matrix.by_item(), matrix.users) for matrix in matrices]


def _kept(dataset: Dataset, action: str, reading: ReadOptions) -> Matrix:
    """Collective. An action's matrix. Of purchases and returns, only what the users kept."""
    if not has_returns(dataset, action):
        return dataset.matrix(reading.duplicates or "last", action)
    matrix = dataset.matrix(reading.duplicates or "sum", action)
    return replace(matrix, by_user=matrix.by_user.where(matrix.by_user.values > 0))


def documents(
    group: Group,
    sources: Sequence[Any],
    reading: ReadOptions,
    layout: TableOptions,
    text: TextOptions,
    known: Vocabulary | None = None,
) -> list[LabeledRows]:
    """Collective. Each table's documents by their terms, on one vocabulary: `known`, or theirs."""
    tables, given = [], text.text_columns
    for source in sources:
        table, is_typed = read_typed_table(group, source, reading, [layout.id_col, *given])
        columns = [find_column(table.columns, name, "--text-col") for name in given]
        texts = pl.concat_str(
            [_text(table[name]) for name in columns], separator=" ", ignore_nulls=True
        )
        joined = pl.select(texts).to_series().fill_null("")
        work = joined.str.len_bytes().to_numpy() + _DOCUMENT_BYTES
        tables.append(Corpus(*_row_ids(group, table, layout, columns, work, is_typed), joined))
    rows, vocabulary = rows_and_vocabulary(group, tables, text, known)
    return [
        LabeledRows(table.ids, own, vocabulary.terms, vocabulary)
        for table, own in zip(tables, rows, strict=True)
    ]


def array_embeddings(group: Group, source: Any) -> LabeledRows:
    """Collective. The rows of an array or of a .npy file, named by their numbers."""
    with group.agreed():
        if isinstance(source, np.ndarray):
            share, rows = _share_of(group, source)
        else:
            with explained("read", source, (ValueError, EOFError)), local_copy(source) as path:
                share, rows = _share_of(group, np.load(path, mmap_mode="r", allow_pickle=False))
    return LabeledRows(Ids.from_shards(group, pl.Series(np.arange(share.start, share.stop))), rows)


def table_embeddings(
    group: Group, source: Any, reading: ReadOptions, layout: TableOptions
) -> LabeledRows:
    """Collective. The rows of a column of lists."""
    table, is_typed = read_typed_table(group, source, reading, [layout.id_col, layout.vector_col])
    name = vector_column(table, layout)
    ids, numbers = _row_ids(group, table, layout, [name], np.ones(len(table)), is_typed)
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
    places = np.argsort(group.allgatherv(numbers))[ids.partition.start : ids.partition.stop]
    return LabeledRows(ids, fetch_rows(group, group.partition(len(rows)), rows, places))


def vector_column(table: pl.DataFrame, layout: TableOptions) -> str:
    lists = list_columns(table)
    if layout.vector_col is None and len(lists) != 1:
        raise InputError(f"the table has {len(lists)} columns of lists; give --vector-col")
    name = (
        lists[0]
        if layout.vector_col is None
        else find_column(table.columns, layout.vector_col, "--vector-col")
    )
    if name not in lists:
        raise InputError(f"column {name} holds {table[name].dtype}, not lists of numbers")
    return name


def id_column(table: pl.DataFrame, layout: TableOptions, taken: list[str]) -> str | None:
    """The column that names rows whose content is in `taken`. None if they are to be numbered."""
    name = "none" if layout.id_col == "none" and "none" not in table.columns else None
    if name is None and layout.id_col is not None:
        name = find_column(table.columns, layout.id_col, "--id-col")
    name = name or Choice(table, Known(), "--id-col").key("item", table.columns)
    return None if name not in table.columns or (layout.id_col is None and name in taken) else name


def list_columns(table: pl.DataFrame) -> list[str]:
    return [
        name
        for name, dtype in table.schema.items()
        if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()
    ]


def _share_of(group: Group, array: np.ndarray) -> tuple[Partition, np.ndarray]:
    if (
        not isinstance(array, np.ndarray)
        or array.ndim != 2
        or array.dtype.kind not in "biuf"
        or not array.size
    ):
        raise InputError("embeddings must be a two-dimensional array of numbers, and not empty")
    share = Partition.even(len(array), group.rank, group.size)
    dtype = np.float32 if array.dtype.itemsize <= 4 else np.float64
    return share, np.asarray(array[share.start : share.stop], dtype)


def _text(column: pl.Series) -> pl.Series:
    try:
        if column.dtype.is_nested():
            return column.cast(pl.List(pl.String)).list.join(" ")
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"column {column.name} holds {column.dtype}, not text") from None


def _row_ids(
    group: Group,
    table: pl.DataFrame,
    layout: TableOptions,
    taken: list[str],
    work: np.ndarray,
    is_typed: bool,
) -> tuple[Ids, np.ndarray]:
    """Collective. The ids of a table's rows, which must differ, and each row's number."""
    share, name = group.partition(len(table)), id_column(table, layout, taken)
    content = f"rows by the column{'s' * (len(taken) > 1)} {', '.join(taken)}"
    if name is None:
        group.say(f"Comparing {content}. Rows are numbered from 0; --id-col would name them")
        return number_ids(group, pl.Series(np.arange(share.start, share.stop)), work)
    group.say(f"Comparing {content}: id = {name}")
    cells = table[name] if table[name].dtype == pl.Binary else _text(table[name])
    is_text = is_typed and not table[name].dtype.is_numeric()
    integers = not is_text and all(group.gather_all(cells.is_empty() or are_integers(cells)))
    names = id_texts(cells, integers).fill_null("")
    with group.agreed():
        if (names == "").any():
            row = share.start + (names == "").arg_true()[0] + 1
            raise InputError(f"row {row:,} has no id in column {name}")
    ids, numbers = number_ids(group, names, work)
    if ids.total < share.total:
        repeated = ids.names(np.bincount(group.allgatherv(numbers)).argmax(0, keepdims=True))
        raise InputError(
            f"column {name} has the id {repeated[0]} twice; is it the right --id-col? "
            "--id-col none numbers the rows"
        )
    return replace(ids, given_type=id_type_name(table[name].dtype) if is_typed else None), numbers
