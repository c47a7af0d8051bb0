"""When items are available and where they are, read from a table of their details.

The rules in process and the search engines both read them through this.
"""

from contextlib import suppress
from typing import NoReturn

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.errors import InputError
from alswr.io.columns.names import plain
from alswr.io.columns.times import time_formats, to_times
from alswr.io.source import SAMPLE_ROWS, Location, Rows

EARTH_RADIUS_KM = 6371.0088
_DAY = 86_400 * TICKS_PER_SECOND


class _TimeCells(Rows):
    """The reader's own refusals name options for ratings, which do not apply here."""

    def fail(self, row: int, problem: str) -> NoReturn:
        cells = self.frame.to_series()
        text = str(cells[row])[:60]
        shown = text if text.isdecimal() else repr(text)
        raise _refusal(f"{self.place(row).text}: {shown} is not a time", cells.name)


def schedule(details: pl.DataFrame) -> pl.DataFrame | None:
    """Each `row` with a limit: the microseconds when it `opens` and `closes`, either may be null.

    None if there are no such columns. A last day without a time of day lasts to its end.
    """
    first, last = (_named(details, name) for name in ("availablefrom", "availableuntil"))
    if first is None and last is None:
        return None
    opens = closes = pl.Series(dtype=pl.Int64).clear(len(details))
    if first is not None:
        opens = _times(details, first)
    if last is not None:
        is_day = ~_text(last).str.strip_chars().str.contains(r":|^\d{9}")
        closes = _times(details, last) + is_day.cast(pl.Int64) * (_DAY - 1)
    limits = pl.DataFrame({"opens": opens, "closes": closes}).with_row_index("row")
    return limits.filter(opens.is_not_null() | closes.is_not_null())


def coordinates(details: pl.DataFrame) -> np.ndarray | None:
    """Each item's latitude and longitude in degrees, or NaN. None if there are no such columns."""
    columns = _named(details, "lat", "latitude"), _named(details, "lon", "lng", "long", "longitude")
    texts = [_text(own).str.replace(",", ".") for own in columns if own is not None]
    if len(texts) < 2:
        if (location := _named(details, "location")) is None or location.dtype.is_nested():
            return None
        texts = _text(location).str.splitn(",", 2).struct.unnest().get_columns()
    texts = [text.str.strip_chars().replace("", None) for text in texts]
    places = np.column_stack([text.cast(pl.Float64, strict=False).to_numpy() for text in texts])
    absent = np.all([(text.is_null() | (text == "NaN")).to_numpy() for text in texts], axis=0)
    if (bad := ~absent & ~np.all(np.abs(places) <= (90, 180), axis=1)).any():
        row = int(bad.argmax())
        shown = ",".join(text[row] or "" for text in texts)
        raise InputError(f"--items: item {details['item'][row]} is at {shown!r}, not at LAT,LON")
    return places


def _named(details: pl.DataFrame, *names: str) -> pl.Series | None:
    return next((details[name] for name in details.columns if plain(name) in names), None)


def _text(column: pl.Series) -> pl.Series:
    if not column.dtype.is_nested():
        with suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
    raise InputError(f"--items: {column.name} holds {column.dtype}; give one value in each row")


def _times(details: pl.DataFrame, column: pl.Series) -> pl.Series:
    given = (_text(column).str.strip_chars() != "").fill_null(False)
    times = pl.Series(column.name, dtype=pl.Int64).clear(len(column))
    if not given.any():
        return times
    cells, items = column.filter(given), details["item"].filter(given)
    rows = _TimeCells(cells.to_frame(), lambda row: Location(f"item {items[row]}"))
    try:
        formats = time_formats(column.name, cells.head(SAMPLE_ROWS), None)
    except InputError:
        doubt = f"{column.name}: dates such as {cells[0]} do not show which part is the day"
        raise _refusal(doubt, column.name) from None
    found = to_times(rows, column.name, formats or [])
    # A year, or a spreadsheet's count of days, would pass for seconds in early 1970.
    numbers = _text(cells).cast(pl.Float64, strict=False)
    rows.refuse(numbers.is_between(1, 1e6), lambda row: "too early")
    return times.scatter(given.arg_true(), found)


def _refusal(cause: str, column: str) -> InputError:
    return InputError(f"--items, {cause}; write {column} as in 2026-05-01T20:00Z")


def kilometres(places: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Great-circle distances, by the haversine formula."""
    places, origin = np.radians(places), np.radians(origin)
    north, east = (np.sin((places - origin) / 2) ** 2).T
    chord = north + np.cos(places[:, 0]) * np.cos(origin[0]) * east
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(chord, 1)))
