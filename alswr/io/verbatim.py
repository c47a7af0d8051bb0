"""Reads ratings that are to be written out again, so that no digit of theirs is rounded away."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from alswr.data.batch import TICK
from alswr.errors import InputError
from alswr.io.columns.layout import Layout
from alswr.io.columns.values import to_numbers
from alswr.io.options import ReadOptions
from alswr.io.ratings import Ratings, read_ratings
from alswr.io.source import Rows
from alswr.parallel.group import Group


def read_verbatim(group: Group, data: Any, options: ReadOptions, *, needs_time: bool) -> Ratings:
    """Collective. Like `read_ratings`, with any actions, `value` unrounded, and `typed_time`."""
    ratings = read_ratings(group, data, options)
    source, layout = ratings.source, replace(ratings.layout, sole_action=None)
    if needs_time and "time" not in layout.columns:
        raise InputError(
            f"--by time needs times, and {source.name} has none; give --time-col", file=source.file
        )
    wanted = {c: pl.Float64 if kind == pl.Float32 else kind for c, kind in layout.wanted.items()}
    formats = layout.time_formats
    is_plain = not formats or (options.date_format is None and formats[0] == "%Y-%m-%d")
    layout = _Verbatim(**vars(replace(layout, wanted=wanted)), times_are_plain=is_plain)
    return replace(ratings, layout=layout)


@dataclass(frozen=True, kw_only=True)
class _Verbatim(Layout):
    times_are_plain: bool
    """Epoch times and ISO dates read back with no option. Others become ISO dates."""

    def convert(self, rows: Rows) -> pl.DataFrame:
        frame = super().convert(rows)
        if "value" in self.columns:
            frame = frame.with_columns(value=self._value(rows, frame["value"]))
        if "time" not in self.columns:
            return frame
        times = rows.frame[self.columns["time"]]
        if not self.times_are_plain:
            times = frame["time"].cast(pl.Datetime(TICK))
        elif times.dtype == pl.String:
            times = times.str.strip_chars()
        return frame.with_columns(typed_time=times)

    def _value(self, rows: Rows, rounded: pl.Series) -> pl.Series:
        cells = rows.frame[self.columns["value"]]
        if cells.dtype.is_numeric():
            return cells
        # Words such as yes are values too, and have no digits to lose.
        return to_numbers(cells, self.decimal, pl.Float64).fill_null(rounded.cast(pl.Float64))
