"""What the values of a column of details are: numbers, times, or only text.

Every cell is read from its text, so a CSV file, a frame and a database give the same answers.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.errors import InputError
from alswr.io.columns.times import parse_times, time_formats
from alswr.io.columns.values import decimal_mark, to_numbers

Kind = Literal["text", "number", "time", "clock"]

_TRUTHS = dict.fromkeys(("true", "yes", "t", "y"), "1") | dict.fromkeys(
    ("false", "no", "f", "n"), "0"
)
_DATE = r"^(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|\w{3,9} \d{1,2},? \d{4})"
_YEAR_OR_MONTH = r"^\d{4}(-\d\d)?$"
_CLOCK = r"^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
_NUMERAL = r"^[-+−]?([\d.,]+([eE][-+]?\d+)?|inf)$"
_FEW = 10


@dataclass(frozen=True)
class DetailType:
    """All that a rule must know of a column. A search index stores it."""

    kind: Kind = "text"
    has_truths: bool = False
    """Whether true and yes are the number 1, as they are in many databases."""
    currency: str = ""
    has_codes: bool = False
    """Whether it tells 007 from 7."""
    doubt: str | None = None
    """Why some of its values cannot be read."""


def read_amounts(texts: pl.Series) -> tuple[DetailType, pl.Series]:
    """For a column's distinct values, their type, and each one's amount if it has one.

    A time's amount is in milliseconds since the epoch, and a time of day's in seconds.
    """
    words = texts.str.to_lowercase().str.strip_suffix(".0").unique()
    has_truths = words.is_in([*_TRUTHS, "0", "1"]).sum() >= len(words) / 2 or (
        len(words) <= _FEW and words.is_in(["true", "false"]).any()
    )
    signs = texts.str.extract(r"^-?(\p{Sc}) ?[\d.]|\d ?\p{Sc}$", 0).str.extract(r"(\p{Sc})")
    signs = signs.drop_nulls().unique()
    currency = signs[0] if len(signs) == 1 else ""
    written = numerals(texts, DetailType(has_truths=has_truths, currency=currency))
    numbers = as_numbers(written, decimal_mark(written.drop_nulls()))

    doubt: str | None = None
    dates, years = texts.filter(texts.str.contains(_DATE)), texts.str.contains(_YEAR_OR_MONTH)
    if len(dates) > numbers.filter(~years).count() or (
        years.any() and years.all() and not numbers.count()
    ):
        whole = texts.str.replace(r"^\d{4}$", "$0-01").str.replace(r"^\d{4}-\d\d$", "$0-01")
        try:
            formats = time_formats("", dates if len(dates) else whole, None)
        except InputError:
            doubt = (
                f"the order of the parts of {dates[0]!r} is unclear; write dates as in 2026-05-01"
            )
            return DetailType("time", doubt=doubt), numbers.clear(len(texts))
        if formats:
            ticks = parse_times(whole, formats)
            return DetailType("time"), (ticks // (TICKS_PER_SECOND // 1000)).cast(pl.Float64)
    if (seconds := as_seconds(texts)).count() > numbers.count():
        return DetailType("clock"), seconds

    unclear = texts.filter(numbers.is_null() & as_numbers(written, ".").is_not_null())
    if len(unclear):
        doubt = f"the comma in {unclear[0]!r} may mark decimals or thousands; write it as in 1234.5"
    digits = texts.filter(texts.str.contains(r"^\d+$"))
    has_codes = digits.str.strip_chars_start("0").n_unique() < len(digits)
    kind: Kind = "number" if numbers.count() or doubt else "text"
    return DetailType(kind, bool(has_truths), currency, has_codes, doubt), numbers


def numerals(texts: pl.Series, of: DetailType) -> pl.Series:
    """What looks like a number, without its currency or spaces. The rest is null."""
    cell = pl.first().str.to_lowercase()
    if of.has_truths:
        cell = cell.replace(_TRUTHS)
    if of.currency:
        cell = cell.str.replace(of.currency, "", literal=True).str.strip_chars()
    cell = cell.str.replace_all(r"\b[\s'’](\d{3})\b", "$1")
    return texts.to_frame().select(cell.str.extract(_NUMERAL, 0)).to_series()


def as_numbers(written: pl.Series, decimal: str | None) -> pl.Series:
    """Finite, and with one kind of zero, as the search engines need them."""
    largest = float(np.finfo(np.float64).max)
    numbers = to_numbers(written, decimal, pl.Float64).clip(-largest, largest)
    return numbers.set((numbers == 0).fill_null(False), 0.0)


def as_seconds(texts: pl.Series) -> pl.Series:
    hours, minutes, seconds = texts.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
    return 3600 * hours + 60 * minutes + seconds.fill_null(0)


def spellings(texts: pl.Series, amounts: pl.Series, of: DetailType) -> list[pl.Series]:
    """Each amount written in one way. A time also has its day, month and year."""
    if of.kind == "time":
        moments = as_timestamps(amounts)
        return [moments, *(moments.str.head(length) for length in (10, 7, 4))]
    long = texts.str.extract(r"^(-?\d{16,})(\.0*)?$")  # more digits than a float holds
    short = amounts.cast(pl.String).str.strip_suffix(".0")
    return [long.fill_null(short)]


def as_timestamps(milliseconds: pl.Series) -> pl.Series:
    moments = milliseconds.cast(pl.Int64).cast(pl.Datetime("ms"))
    return moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")
