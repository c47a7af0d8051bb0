"""Times in any usual form, as microseconds since the epoch. Those without a zone are UTC."""

import numpy as np
import polars as pl

from alswr.data.batch import TICK, TICKS_PER_SECOND
from alswr.errors import InputError
from alswr.io.source import Rows

_ISO_CLOCKS = ("", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M")
_ISO = [
    *("%Y-%m-%d" + clock for clock in _ISO_CLOCKS),
    *("%Y-%m-%d" + clock + zone for clock in _ISO_CLOCKS[1:] for zone in ("%#z", " %#z", " UTC")),
]
_CLOCKS = (*_ISO_CLOCKS, " %I:%M:%S %p", " %I:%M %p")
_WORDED = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y")
_YEARS = ("%y", "%Y")
_MARKS = "/-."
# A file keeps to one of these families. Two that both fit make its dates ambiguous.
_FAMILIES = {
    "year": [f"%Y{mark}%m{mark}%d" for mark in "/."],
    "short year": [f"%y{mark}%m{mark}%d" for mark in _MARKS],
    "day": [f"%d{mark}%m{mark}{year}" for mark in _MARKS for year in _YEARS],
    "month": [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in _YEARS],
    "words": list(_WORDED),
}
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = ["days"], 25_569
_DECADE = 3652 * 86_400 * TICKS_PER_SECOND
_EARLIEST = -30_000_000_000 * TICKS_PER_SECOND  # about 1000: 01/02/24 is not in the year 1 or 24


def time_formats(name: str, sample: pl.Series, given: str | None) -> list[str] | None:
    """The formats that the first rows use: none for epoch times, and None if they are no times."""
    if given is not None:
        return [given]
    if sample.dtype.is_temporal():
        return []
    sample = sample.drop_nulls()
    if sample.dtype.is_nested() or sample.dtype == pl.Binary or sample.is_empty():
        return None
    text = sample.cast(pl.String).str.strip_chars()
    if text.str.contains(r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$").all():
        return ["%Y%m%d"]
    if text.str.contains(r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d$").all():
        return ["%Y%m%d%H%M%S"]
    is_date = "date" in sample.name.casefold()
    if is_date and text.str.contains(r"^[2-5]\d{4}([.,]\d+)?$").all():
        return _SPREADSHEET_DAYS
    if is_date and text.str.contains(r"^\d{6,8}$").all():
        raise _ambiguous(name, text[0], "--date-format, such as '%d%m%Y', '%y%m%d' or '%s'")
    most = len(text) / 2
    if _epoch(text).count() > most:
        return []
    if parse_times(text, _ISO).count() > most:
        return _ISO
    return _family(name, text) if text.str.contains(r"\d").any() else None


def _family(name: str, text: pl.Series) -> list[str] | None:
    """The family of formats that reads the most cells, if that is more than half of them."""
    families = {
        key: [d + clock for d in days for clock in _CLOCKS] for key, days in _FAMILIES.items()
    }
    times = {key: parse_times(text, formats) for key, formats in families.items()}
    top = max(own.count() for own in times.values())
    best = [key for key, own in times.items() if own.count() == top > len(text) / 2]
    spans = {key: np.ptp(times[key].drop_nulls().to_numpy()) for key in best}
    if spans.get("short year", 0) > min(spans.values(), default=0) + _DECADE:
        best.remove("short year")  # the days of a month, read as years
    if len(best) > 1:
        first = text.filter(times[best[0]].is_not_null() & times[best[1]].is_not_null()).head(1)
        forms = (f for key in best for f in families[key] if _by_format(first, f).count())
        listed = " or ".join(map(repr, forms)) or "FORMAT"
        raise _ambiguous(name, text[0], f"--date-format {listed}")
    return families[best[0]] if best else None


def _ambiguous(name: str, example: str, remedy: str) -> InputError:
    return InputError(
        f"{name}: dates such as {example} do not show which part is the day; "
        f"give {remedy}, or --time-col none"
    )


def to_times(rows: Rows, column: str, formats: list[str]) -> pl.Series:
    cells = rows.frame[column]
    if cells.dtype in (pl.Date, pl.Datetime):
        times = cells.dt.epoch(TICK)
    elif cells.dtype.is_nested():
        rows.fail(0, f"a time cannot be a {cells.dtype}")
    elif formats == _SPREADSHEET_DAYS:
        days = cells.cast(pl.String).str.strip_chars().str.replace(",", ".", literal=True)
        seconds = (days.cast(pl.Float64, strict=False) - _SPREADSHEET_1970) * 86_400
        times = (seconds.round() * TICKS_PER_SECOND).cast(pl.Int64, strict=False)
    elif formats:
        times = parse_times(cells.cast(pl.String).str.strip_chars(), formats)
    else:
        times = _epoch(cells)
    if times.null_count() and cells.dtype == pl.String and formats in ([], _ISO):
        text = cells.str.strip_chars()
        times = times.fill_null(_epoch(text) if formats else parse_times(text, _ISO))

    def problem(row: int) -> str:
        if cells[row] is None:
            return "the time is missing; --time-col none reads the rows without times"
        return (
            f"{str(cells[row])[:60]!r} is not a time; "
            "give --date-format with its format, or --time-col with another column or none"
        )

    if times.null_count():
        rows.refuse(times.is_null(), problem)
    return times


def _epoch(cells: pl.Series) -> pl.Series:
    """Each number's size tells its unit: 10¹¹ is the year 5138 in seconds, and 1973 in ms."""
    if cells.dtype.is_integer():
        cells = cells.cast(pl.Int64, strict=False)
        if cells.is_between(-(10**11), 10**11, closed="none").all():
            return cells * TICKS_PER_SECOND
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars().str.replace(",", ".", literal=True)
    number = pl.first().cast(pl.Float64, strict=False)
    size = number.abs()
    coarse = pl.when(size < 1e11).then(1.0).when(size < 1e14).then(1e3)
    per_second = coarse.when(size < 1e17).then(1e6).otherwise(1e9)
    ticks = number * (TICKS_PER_SECOND / per_second)
    return cells.to_frame().select(ticks.round().cast(pl.Int64, strict=False)).to_series()


def parse_times(text: pl.Series, formats: list[str]) -> pl.Series:
    """Each cell by a format that fits it. Only those that fit the first unread cell are run."""
    times = pl.Series(text.name, dtype=pl.Int64).clear(len(text))
    for _ in formats:
        unread = text.filter(times.is_null()).drop_nulls().head(20)
        fitting = (form for form in formats if _by_format(unread, form).count())
        if not len(unread) or (form := next(fitting, None)) is None:
            break
        times = times.fill_null(_by_format(text, form))
    return times


def _by_format(text: pl.Series, form: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(form, time_unit=TICK, strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--date-format {form}: {str(error).splitlines()[0]}") from None
    times = moments.dt.epoch(TICK)
    return times.set(early, None) if (early := times < _EARLIEST).any() else times
