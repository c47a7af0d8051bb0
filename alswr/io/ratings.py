"""The one reader of ratings, action logs and pairs."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from alswr.data.batch import Batch
from alswr.errors import InputError
from alswr.io.formats.base import Request
from alswr.io.layout import Layout, find_layout, given_columns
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
        raise InputError(f"{source.name} is empty: it has no rows of data")
    layout = find_layout(source, options)
    if options.since is not None and "time" not in layout.columns:
        raise InputError(f"--since needs times, and {source.name} has none; give --time-col")
    group.say(f"Reading {source.name} ({source.description}): {layout.describe()}")
    return source, layout


def batches_of(
    group: Group, source: Source, layout: Layout, options: ReadOptions
) -> Iterator[Batch]:
    """Collective. The second half of `read_ratings`."""
    since = options.since_milliseconds()

    def convert(rows: Rows) -> pl.DataFrame:
        frame = layout.convert(rows)
        return frame if since is None else frame.filter(pl.col("time") >= since)

    count = 0
    for order, frame in run_pieces(group, source.pieces(layout.wanted), convert):
        if frame.height:
            count += frame.height
            yield Batch(frame, order)
    if not group.sum(count):
        period = "" if since is None else f" since {options.since}"
        raise InputError(f"{source.name} has no rows{period}")
