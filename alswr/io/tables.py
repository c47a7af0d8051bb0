"""Readers of general tables: documents, embeddings and item details."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from alswr.data.lookup import places_among
from alswr.errors import InputError
from alswr.io.columns.choice import Choice, Known
from alswr.io.columns.names import by_position, find_column, is_index, usual_key
from alswr.io.columns.values import to_ids
from alswr.io.formats.base import Request
from alswr.io.opening import open_source
from alswr.io.options import ReadOptions
from alswr.io.repeats import one_row_each
from alswr.io.source import SAMPLE_ROWS, Rows, Source, numbered_rows, run_pieces
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group
from alswr.parallel.ordering import common_blank, in_key_order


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
    source = open_source(group, data, Request(options, given))
    table = _read(group, source)
    group.say(f"Reading {source.name} ({source.description})")
    key = usual_key("item", table.columns)
    is_numbered = is_index(table.columns[0]) and not is_index(key)
    return table[:, 1:] if is_numbered else table, source.is_typed


def read_items(
    group: Group, data: Any, options: ReadOptions = ReadOptions(), item_ids: pl.Series | None = None
) -> pl.DataFrame:
    """Collective. `read_item_rows`, with each item's rows joined into one."""
    return one_row_each(read_item_rows(group, data, options, item_ids)[0])


def read_item_rows(
    group: Group, data: Any, options: ReadOptions = ReadOptions(), item_ids: pl.Series | None = None
) -> tuple[pl.DataFrame, str]:
    """Collective. Item details, whole on every rank: `item` (String), then the rest.

    Also the name that the column `item` had. `item_ids` are all of a model's, in order.
    """
    known = Known({} if item_ids is None else {"item": partial(places_among, item_ids)})
    source, keys = open_side_table(group, data, "items", options, known), options.keys_of("items")
    table = gather_frame(group, _read(group, source))
    choice, columns = Choice(table, known, "--key-col 'items=COLUMN'"), table.columns
    with source.named_in_errors():
        key = find_column(columns, keys[0], "--key-col") if keys else choice.key("item", columns)
    group.say(f"Reading {source.name} ({source.description}): item = {key}")
    details = {column: column for column in columns if column != key and not is_index(column)}
    if columns == by_position(len(columns)):  # as in MovieLens
        details |= zip(details, ("title", "genres")[: 2 if len(details) < 3 else 1], strict=False)
    details |= {column: "item_name" for column in details if column == "item"}
    if len(set(details.values())) < len(details):
        details["item"] = "item_item"
    rows = Rows(table, numbered_rows(source.name, 1, source.file))
    integers = known.are_integers("item", table[key].head(SAMPLE_ROWS), source.has_type(key))
    ids = to_ids(rows, key, "item", integers).cast(pl.String)
    renamed = (table[old].alias(new) for old, new in details.items())
    return pl.DataFrame([ids.alias("item"), *renamed]), key


def open_side_table(
    group: Group, data: Any, name: str, options: ReadOptions, known: Known
) -> Source:
    """Collective. The table of the option `name`. A first row with a model's id is no header.

    Of the `options`, which describe the ratings, only the encoding and --key-col apply.
    """

    def opened(header: bool | None, spaces: bool = False) -> Source:
        own = ReadOptions(encoding=options.encoding, header=header)
        return open_source(group, data, Request(own, options.keys_of(name), spaces))

    def are_known(cells: pl.Series) -> bool:
        return any((find(cells.drop_nulls()) >= 0).any() for find in known.ids.values())

    # A pipe can be read only once.
    is_file = group.broadcast(isinstance(data, str | os.PathLike) and Path(data).is_file())
    try:
        source = opened(None)
    except InputError as error:
        if error.option != "header":
            raise
        if not is_file:
            problem = error.message.partition(";")[0]
            remedy = f"start it with a row of usual names, or name one with --key-col '{name}=NAME'"
            raise error.with_message(f"{problem}; {remedy}") from None
        source = opened(True)
    if source.is_typed or source.sample.is_empty():
        return source
    columns, first = source.sample.columns, source.sample.to_series().cast(pl.String)
    # An id may hold spaces, so only the model can show that they separate columns.
    if len(columns) == 1 and not are_known(first) and are_known(first.str.split(" ").explode()):
        if not is_file:
            raise InputError(f"{source.name}: put commas or tabs between its columns, not spaces")
        return opened(None, spaces=True)
    has_header = columns != by_position(len(columns)) and not options.keys_of(name)
    return opened(False) if is_file and has_header and are_known(pl.Series(columns[:2])) else source


def _read(group: Group, source: Source) -> pl.DataFrame:
    """Collective. The trimmed rows in the input's order, shared evenly."""
    source.check_has_rows()
    *columns, last = source.sample.columns
    # A separator at the end of each line makes one column more.
    if not (columns and last.startswith("Unnamed: ") and not source.sample[last].count()):
        columns.append(last)

    def trimmed(rows: Rows) -> pl.DataFrame:
        return rows.frame[columns].with_columns(pl.col(pl.String).str.strip_chars())

    mine = dict(run_pieces(group, source.pieces(dict.fromkeys(columns, pl.String)), trimmed))
    try:
        blank = common_blank(group, list(mine.values()))
    except pl.exceptions.PolarsError as error:
        message = f"{source.name}: its parts differ in their types: {error}"
        raise InputError(message, file=source.file) from None
    if not blank.width:
        return source.sample[columns].clear()
    return in_key_order(group, list(mine.items()), blank, evenly=True)
