"""Readers of general tables: documents, embeddings, item details and lists of ids."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.inputs import Part
from alswr.io.columns.names import by_position, is_index, named_for, plain
from alswr.io.columns.values import are_float_ids, to_ids
from alswr.io.formats.base import Request
from alswr.io.opening import open_source
from alswr.io.options import ReadOptions
from alswr.io.repeats import one_row_each
from alswr.io.source import Rows, Source, run_pieces
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group
from alswr.parallel.ordering import common_blank, in_key_order

_ID_NAMES = ("id", "docid", "documentid", "key")


def read_table(
    group: Group, data: Any, options: ReadOptions, names: Iterable[str | int | None] = ()
) -> pl.DataFrame:
    """Collective. The frame of `read_typed_table`."""
    return read_typed_table(group, data, options, names)[0]


def read_typed_table(
    group: Group, data: Any, options: ReadOptions, names: Iterable[str | int | None] = ()
) -> tuple[pl.DataFrame, bool]:
    """Collective. This rank's share of a table, and whether its types are the user's choice.

    An input without rows is an error.
    Text gives String columns, null where empty, which are called "0", "1"... if it has no header.
    `names` are the columns that the user asked for: a first row that holds one is the header.
    """
    given = tuple(name for name in names if isinstance(name, str))
    source = _open(group, data, Request(options, given))
    columns = _filled_columns(source)
    if len(columns) > 1 and is_index(columns[0]) and not is_index(id_column(columns)):
        columns = columns[1:]
    return _read(
        group, source, columns, lambda rows: _trimmed(rows.frame[columns])
    ), source.is_typed


def read_items(group: Group, data: Any, options: ReadOptions | None = None) -> pl.DataFrame:
    """Collective. `read_item_rows`, with each item's rows joined into one."""
    return one_row_each(read_item_rows(group, data, options))


def read_item_rows(group: Group, data: Any, options: ReadOptions | None = None) -> pl.DataFrame:
    """Collective. Item details, whole on every rank: `item` (String), then the rest.

    Of the `options`, which describe the ratings, only the encoding applies.
    """
    encoding = (options or ReadOptions()).encoding
    source = _open(group, data, Request(ReadOptions(encoding=encoding), spaces=False))
    columns = _filled_columns(source)
    key = id_column(columns)
    details = {column: column for column in columns if column != key and not is_index(column)}
    if columns == by_position(len(columns)):  # as in MovieLens
        details |= zip(details, ("title", "genres")[: 2 if len(details) < 3 else 1], strict=False)
    details |= {column: "item_name" for column in details if column == "item"}

    def convert(rows: Rows) -> pl.DataFrame:
        found = (rows.frame[old].alias(new) for old, new in details.items())
        return _trimmed(pl.DataFrame([_text_ids(source, rows, key, "item"), *found]))

    return gather_frame(group, _read(group, source, [key, *details], convert))


def read_id_list(group: Group, data: Any) -> pl.DataFrame:
    """Collective. Ids as String, whole on every rank: a column `id`, or `user` and `item`.

    The list may be empty.
    """
    is_table = hasattr(data, "columns") or isinstance(data, str | os.PathLike | Part | dict)
    if not is_table:
        group, data = Group(None, 1), _listed(data)
    source = open_source(group, data, Request(ReadOptions(), spaces=False))
    if source.sample.is_empty():
        return pl.DataFrame(schema={"id": pl.String})
    columns = [c for c in source.sample.columns if not is_index(c) and source.sample[c].count()]
    columns = columns or source.sample.columns
    users, items = named_for("user", columns), named_for("item", columns)
    if users and items:
        roles = {"user": users[0], "item": items[0]}
    elif len(columns) == 1 or users or items or plain(columns[0]) in _ID_NAMES:
        roles = {"id": (users or items or columns)[0]}
    else:
        roles = {"user": columns[0], "item": columns[1]}

    def convert(rows: Rows) -> pl.DataFrame:
        return pl.DataFrame(_text_ids(source, rows, column, role) for role, column in roles.items())

    return gather_frame(group, _read(group, source, list(roles.values()), convert))


def id_column(columns: Sequence[str]) -> str:
    """The column that most likely names a table's rows."""
    items = named_for("item", columns)
    marked = [column for column in items if plain(column).endswith("id")]
    general = [column for column in columns if plain(column) in _ID_NAMES]
    others = [column for column in columns[:2] if plain(column).endswith("id")]
    return (marked or general or items or others or columns)[0]


def _filled_columns(source: Source) -> list[str]:
    """All but the one that a separator at the end of each line makes."""
    *columns, last = source.sample.columns
    is_filler = columns and last.startswith("Unnamed: ") and not source.sample[last].count()
    return columns if is_filler else [*columns, last]


def _text_ids(source: Source, rows: Rows, column: str, role: str) -> pl.Series:
    ids = to_ids(rows, column, role, are_float_ids(source.sample[column]))
    return ids.cast(pl.String).alias(role)


def _trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.strip_chars())


def _listed(ids: Any) -> pl.DataFrame:
    """A Python collection of ids or of pairs."""
    if isinstance(ids, pl.Series):
        return ids.to_frame("id")
    entries = ids.tolist() if hasattr(ids, "tolist") else ids
    entries = list(entries) if isinstance(entries, Iterable) else [entries]
    if entries and all(isinstance(entry, list | tuple) and len(entry) == 2 for entry in entries):
        columns = dict(zip(("user", "item"), zip(*entries, strict=True), strict=True))
    else:
        columns = {"id": tuple(entries)}
    return pl.DataFrame(
        pl.Series(name, [_typed(entry) for entry in column], pl.String)
        for name, column in columns.items()
    )


def _typed(entry: object) -> str | None:
    if isinstance(entry, float | np.floating) and float(entry).is_integer():
        return str(int(entry))
    return None if entry is None else str(entry)


def _open(group: Group, data: Any, request: Request) -> Source:
    source = open_source(group, data, request)
    if source.sample.is_empty():
        raise InputError(f"{source.name} is empty: it has no rows of data", file=source.file)
    group.say(f"Reading {source.name} ({source.description})")
    return source


def _read(
    group: Group, source: Source, columns: list[str], convert: Callable[[Rows], pl.DataFrame]
) -> pl.DataFrame:
    """Collective. The converted rows in the input's order, shared evenly."""
    mine = dict(run_pieces(group, source.pieces(dict.fromkeys(columns, pl.String)), convert))
    try:
        blank = common_blank(group, list(mine.values()))
    except pl.exceptions.PolarsError as error:
        message = f"{source.name}: its parts differ in their types: {error}"
        raise InputError(message, file=source.file) from None
    if not blank.width:
        return source.sample[columns].clear()
    return in_key_order(group, list(mine.items()), blank, evenly=True)
