"""Which items pass the rules, judged from a table of their details, with any rows for an item.

`schedule` and `coordinates` say how times and places are read, in process and when they are put in
a search engine.
"""

import functools
from collections.abc import Callable, Iterator
from datetime import datetime

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.errors import InputError
from alswr.io.columns.names import plain
from alswr.io.columns.times import time_formats, to_times
from alswr.io.source import SAMPLE_ROWS, Location, Rows
from alswr.ranking.details import Detail
from alswr.ranking.filters import tests_of, unmatched
from alswr.ranking.options import RuleOptions

EARTH_RADIUS_KM = 6371.0088
_DAY = 86_400 * TICKS_PER_SECOND


def passing(
    details: pl.DataFrame,
    items: pl.Series,
    rules: RuleOptions,
    now: datetime,
    say: Callable[[str], None],
) -> np.ndarray:
    """A mask over these text ids. A missing time is no limit, but a missing place is nowhere."""

    def having(rows: pl.Series | np.ndarray) -> np.ndarray:
        return items.is_in(details["item"].gather(rows).implode()).to_numpy()

    passes = np.ones(len(items), bool)
    for mask in _filtered(details, rules, having, say):
        passes &= mask
    if window := rules.window(now):
        start, stop = (round(moment.timestamp() * TICKS_PER_SECOND) for moment in window)
        if (limits := schedule(details)) is not None:
            is_open = (pl.col("opens") <= stop).fill_null(True)
            is_open &= (pl.col("closes") >= start).fill_null(True)
            passes &= having(limits.filter(is_open)["row"]) | ~having(limits["row"])
        elif rules.names_a_time:
            raise InputError("--at and --until need available_from or available_until in --items")
    if place := rules.place():
        if (places := coordinates(details)) is None:
            raise InputError("--near needs the columns lat and lon, or location, in --items")
        passes &= having(np.flatnonzero(_kilometres(places, np.array(place)) <= rules.within))
    if not passes.any():
        say("No item passes the rules, so every list is empty")
    return passes


def _filtered(
    details: pl.DataFrame,
    rules: RuleOptions,
    having: Callable[[pl.Series], np.ndarray],
    say: Callable[[str], None],
) -> Iterator[np.ndarray]:
    """Masks that an item must pass."""
    detail = functools.cache(lambda name: Detail.of(details[name]))
    keys_of = functools.cache(lambda name, loose: detail(name).keys(loose=loose))
    matches, ranges = tests_of(rules.conditions(), details.columns, lambda name: detail(name).type)

    def matched(rule: str, rows: pl.Series) -> np.ndarray:
        if not (mask := having(rows)).any():
            say(unmatched(rule))
        return mask

    wanted: dict[str, np.ndarray] = {}
    for rule, name, keys, excludes in matches:
        if name == "item":
            mask = matched(rule, details[name].is_in(keys).arg_true())
        else:
            mask = matched(rule, keys_of(name, excludes).filter(pl.col("key").is_in(keys))["row"])
        if excludes:
            yield ~mask
        else:
            wanted[name] = mask | wanted.get(name, False)
    yield from wanted.values()
    for rule, name, low, high in ranges:
        values, amount = detail(name).values, pl.col("amount")
        if len(strays := values.filter(amount.is_null())["text"]):
            say(f"{rule}: values such as {strays.min()!r:.60} cannot be compared, so they fail")
        if low:
            values = values.filter(amount > low.amount if low.is_strict else amount >= low.amount)
        if high:
            values = values.filter(
                amount < high.amount if high.is_strict else amount <= high.amount
            )
        yield matched(rule, values["row"])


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
        is_day = ~last.cast(pl.String).str.strip_chars().str.contains(r":|^\d{9}")
        closes = _times(details, last) + is_day.cast(pl.Int64) * (_DAY - 1)
    limits = pl.DataFrame({"opens": opens, "closes": closes}).with_row_index("row")
    return limits.filter(opens.is_not_null() | closes.is_not_null())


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
