"""The one reader of ratings, action logs and pairs."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from alswr.data.batch import Batch, id_type_name
from alswr.errors import InputError
from alswr.io.columns.layout import Layout, find_layout, given_columns
from alswr.io.formats.base import Request
from alswr.io.opening import open_source
from alswr.io.options import ReadOptions
from alswr.io.source import Rows, Source, run_pieces
from alswr.parallel.group import Group


def read_ratings(group: Group, data: Any, options: ReadOptions) -> Iterator[Batch]:
    """Collective. This rank's batches, none of them empty. An input without rows is an error.

    Every rank must run it to its end, and must not communicate in between.
    """
    source, layout = open_ratings(group, data, options)
    yield from batches_of(group, source, layout, options)


def open_ratings(group: Group, data: Any, options: ReadOptions) -> tuple[Source, Layout]:
    """Collective. The first half of `read_ratings`, which looks only at the first rows."""
    names = tuple(column for column in given_columns(options).values() if isinstance(column, str))
    source = open_source(group, data, Request(options, names))
    if source.sample.is_empty():
        raise InputError(f"{source.name} is empty: it has no rows of data", file=source.file)
    layout = find_layout(source, options)
    if options.since is not None and "time" not in layout.columns:
        raise InputError(
            f"--since needs times, and {source.name} has none; give --time-col", file=source.file
        )
    group.say(f"Reading {source.name} ({source.description}): {layout.describe()}")
    return source, layout


def batches_of(
    group: Group, source: Source, layout: Layout, options: ReadOptions
) -> Iterator[Batch]:
    """Collective. The second half of `read_ratings`."""
    since = options.since_ticks()

    def convert(rows: Rows) -> tuple[pl.DataFrame, dict[str, str]]:
        frame = layout.convert(rows)
        kept = frame if since is None else frame.filter(pl.col("time") >= since)
        return kept, _id_types(source, layout, rows)

    count = 0
    for order, (frame, id_types) in run_pieces(group, source.pieces(layout.wanted), convert):
        if frame.height:
            count += frame.height
            yield Batch(frame, order, id_types)
    if not group.sum(count):
        period = "" if since is None else f" since {options.since}"
        raise InputError(f"{source.name} has no rows{period}", file=source.file)


def _id_types(source: Source, layout: Layout, rows: Rows) -> dict[str, str]:
    """From the rows themselves, as a later part need not have the types of the first rows."""
    columns = {role: layout.columns[role] for role in ("user", "item") if source.is_typed}
    names = {
        role: id_type_name(rows.frame[column].dtype)
        for role, column in columns.items()
        if column not in source.partitions
    }
    return {role: name for role, name in names.items() if name}
