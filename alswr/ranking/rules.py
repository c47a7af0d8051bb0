"""Which items pass the rules, judged from a table of their details.

`categories`, `availability` and `coordinates` say how details are read, in process and when they
are put in a search engine.
"""

from datetime import datetime

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.errors import InputError
from alswr.io.columns.names import find_column, plain
from alswr.io.columns.times import time_formats, to_times
from alswr.io.source import SAMPLE_ROWS, Location, Rows
from alswr.ranking.options import RuleOptions

EARTH_RADIUS_KM = 6371.0088
_DAY = 86_400 * TICKS_PER_SECOND


def passing(details: pl.DataFrame, rules: RuleOptions, now: datetime) -> np.ndarray:
    """A mask over the rows. A missing time is no limit, but a missing place is near nothing."""
    passes = np.ones(len(details), bool)
    for conditions, wanted in zip(rules.conditions(), (True, False), strict=True):
        for name, values in by_column(conditions, details.columns).items():
            column = categories(details[name])
            found = column.list.eval(pl.element().is_in(values)).list.any().fill_null(False)
            passes &= found.to_numpy() == wanted
    if window := rules.window(now):
        start, stop = (round(moment.timestamp() * TICKS_PER_SECOND) for moment in window)
        opens, closes = availability(details)
        if opens is None and closes is None and rules.names_a_time:
            raise InputError("--at and --until need available_from or available_until in --items")
        if opens is not None:
            passes &= (opens <= stop).fill_null(True).to_numpy()
        if closes is not None:
            passes &= (closes >= start).fill_null(True).to_numpy()
    if place := rules.place():
        if (places := coordinates(details)) is None:
            raise InputError("--near needs the columns lat and lon, or location, in --items")
        passes &= _kilometres(places, np.array(place)) <= rules.within
    return passes


def by_column(conditions: dict[str, list[str]], columns: list[str]) -> dict[str, list[str]]:
    """The same conditions under the columns' own names, which may differ in letter case."""
    named: dict[str, list[str]] = {}
    for field, values in conditions.items():
        named.setdefault(find_column(columns, field, "--filter"), []).extend(values)
    return named


def categories(column: pl.Series) -> pl.Series:
    """Each cell as a list of texts. Text is split at |, as in Action|Comedy."""
    if column.dtype.is_float() and (column == column.round()).all():
        column = column.cast(pl.Int64, strict=False)  # pandas turns years with gaps into floats
    try:
        if column.dtype.is_nested():
            lists = column.cast(pl.List(pl.String))
        else:
            lists = column.cast(pl.String).str.split("|")
    except pl.exceptions.PolarsError:
        raise InputError(f"--items: {column.name} holds {column.dtype}, not values") from None
    return lists.list.eval(pl.element().str.strip_chars())


def availability(details: pl.DataFrame) -> tuple[pl.Series | None, pl.Series | None]:
    """Each item's first and last microsecond since the epoch, or None if there is no such column.

    A last day without a time of day lasts to its end.
    """
    first, last = (_named(details, name) for name in ("availablefrom", "availableuntil"))
    opens = None if first is None else _times(details, first)
    if last is None:
        return opens, None
    text = last.cast(pl.String).str.strip_chars()
    is_day = ~text.str.contains(r":|^\d{9}")
    return opens, _times(details, last) + is_day.cast(pl.Int64) * (_DAY - 1)


def coordinates(details: pl.DataFrame) -> np.ndarray | None:
    """Each item's latitude and longitude in degrees, or NaN. None if there are no such columns."""
    columns = _named(details, "lat", "latitude"), _named(details, "lon", "lng", "long", "longitude")
    texts = [own.cast(pl.String).str.replace(",", ".") for own in columns if own is not None]
    if len(texts) < 2:
        if (location := _named(details, "location")) is None or location.dtype.is_nested():
            return None
        texts = location.cast(pl.String).str.splitn(",", 2).struct.unnest().get_columns()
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


def _times(details: pl.DataFrame, column: pl.Series) -> pl.Series:
    given = (column.cast(pl.String).str.strip_chars() != "").fill_null(False)
    times = pl.Series(column.name, dtype=pl.Int64).clear(len(column))
    if not given.any():
        return times
    rows = Rows(details, lambda row: Location(f"item {details['item'][row]}")).keeping(given)
    try:
        cells = rows.frame[column.name]
        formats = time_formats(column.name, cells.head(SAMPLE_ROWS), None)
        found = to_times(rows, column.name, formats or [])
        # A year, or a spreadsheet's count of days, would pass for seconds in early 1970.
        numbers = cells.cast(pl.String).cast(pl.Float64, strict=False)
        rows.refuse(numbers.is_between(1, 1e6), lambda row: f"{cells[row]} is not a time;")
        return times.scatter(given.arg_true(), found)
    except InputError as error:
        # The reader's remedy names options for ratings, which do not apply here.
        cause = error.message.rpartition(";")[0]
        raise InputError(f"--items, {cause}; write {column.name} as in 2026-05-01T20:00Z") from None


def _kilometres(places: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Great-circle distances, by the haversine formula."""
    places, origin = np.radians(places), np.radians(origin)
    north, east = (np.sin((places - origin) / 2) ** 2).T
    chord = north + np.cos(places[:, 0]) * np.cos(origin[0]) * east
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(chord, 1)))
