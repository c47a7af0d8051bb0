"""The one reader of ratings, action logs and pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from alswr.data.batch import Batch, id_type_name
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.columns.layout import Layout, find_layout
from alswr.io.columns.roles import given_columns
from alswr.io.formats.base import Request
from alswr.io.opening import open_source
from alswr.io.options import INTERACTIONS, PAIRS, TIMES, VALUES, ReadOptions
from alswr.io.source import Rows, Source, run_pieces
from alswr.needs import meet
from alswr.parallel.group import Group


def read_ratings(group: Group, data: Any, options: ReadOptions, known: Known = Known()) -> Ratings:
    """Collective. Open an input, and choose its columns from its first rows."""
    names = tuple(str(column) for column in given_columns(options).values() if column != "none")
    source = open_source(group, data, Request(options, names))
    source.check_has_rows()
    layout = find_layout(source, options, known)
    if options.since is not None and "time" not in layout.columns:
        raise InputError(
            f"--since needs times, and {source.name} has none; give --time-col", file=source.file
        )
    meet(options, INTERACTIONS, PAIRS)
    types = {role: source.sample[column].dtype for role, column in layout.columns.items()}
    if "value" in types and not types["value"].is_numeric():
        meet(options, VALUES)
    if "time" in types and not types["time"].is_temporal():
        meet(options, TIMES)
    group.say(f"Reading {source.name} ({source.description}): {layout.describe(source.sample)}")
    return Ratings(group, source, layout, options)


@dataclass
class Ratings:
    """This rank's batches, none of them empty. An input without rows is an error.

    Iterating is collective: every rank must go on to the end, and not communicate in between.
    """

    group: Group
    source: Source
    layout: Layout
    options: ReadOptions
    skips_guests: bool = True
    guests: int = 0
    """Once they are read: how many rows on all ranks were skipped, as they name no user."""

    def __iter__(self) -> Iterator[Batch]:
        group, source, layout = self.group, self.source, self.layout
        since = self.options.since_microseconds()

        def convert(rows: Rows) -> tuple[pl.DataFrame, dict[str, str], int, int]:
            frame = layout.convert(layout.without_guests(rows) if self.skips_guests else rows)
            kept = frame if since is None else frame.filter(pl.col("time") >= since)
            return kept, self._id_types(rows), len(rows.frame), len(frame)

        total = named = count = 0
        for order, piece in run_pieces(group, source.pieces(layout.wanted), convert):
            frame, id_types, read, with_user = piece
            total, named, count = total + read, named + with_user, count + frame.height
            if frame.height:
                yield Batch(frame, order, id_types)
        total = group.sum(total)
        self.guests = total - group.sum(named)
        if 2 * self.guests > total:
            raise InputError(
                f"{source.name}: {self.guests:,} of its {total:,} rows have no user in column "
                f"{layout.columns['user']}; give another --user-col, or take those rows out",
                file=source.file,
            )
        if self.guests:
            group.say(f"Skipped {self.guests:,} guests' rows of {total:,}, as they name no user")
        if not group.sum(count):
            period = "" if since is None else f" since {self.options.since}"
            raise InputError(f"{source.name} has no rows{period}", file=source.file)

    def _id_types(self, rows: Rows) -> dict[str, str]:
        """From the rows themselves, as a later part need not have the types of the first rows."""
        columns = {role: self.layout.columns[role] for role in ("user", "item")}
        names = {
            role: id_type_name(rows.frame[column].dtype)
            for role, column in columns.items()
            if self.source.has_type(column)
        }
        return {role: name for role, name in names.items() if name}
