"""Ids as callers give them, found among a model's. Nothing here communicates."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from alswr.data.ids import asked_integers, comparable, positions, without_decimals
from alswr.errors import InputError

# One cell that is not UTF-8 fails Polars' whole cast to text, so those are picked out first.
_PRINTABLE_UTF8 = (  # over hex digits, where T is a byte that continues a character
    "^(?:[2-6].|7[^f]|(?:c[^01]|d.|e0[ab].|ed[89].|e[^0d]T|f0[9ab].T|f[1-3]TT|f48.T)T)*$"
).replace("T", "[89ab].")


def id_series(values: Sequence[Any]) -> pl.Series:
    """Python's ids as Int64 if they are all such integers, else as trimmed text."""
    kinds = set(map(type, values))
    if not kinds <= {int, str}:
        return id_series([_plain_id(value) for value in values])
    if str not in kinds:
        with suppress(OverflowError):  # longer integers are text
            return pl.Series("id", np.array(values, np.int64))
    texts = [str(value).strip() for value in values]
    if not all(texts):
        raise InputError("an id cannot be empty")
    return pl.Series("id", texts, pl.String)


def _plain_id(value: Any) -> int | str:
    """pandas makes floats of the ids in a row that holds a rating too."""
    if isinstance(value, str | UUID):
        return str(value)
    if isinstance(value, bytes):
        return binary_ids(pl.Series([value]))[0]
    if isinstance(value, np.integer) or type(value) is int:
        return int(value)
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2**53:
        return int(value)
    raise InputError(f"an id must be an integer or text, not {value!r}")


def binary_ids(cells: pl.Series) -> pl.Series:
    """Printable text as itself, which old writers store as bytes; else a UUID, or 0x and hex."""
    digits = pl.first().bin.encode("hex")
    is_text = digits.str.contains(_PRINTABLE_UTF8) & ~digits.str.contains("^20|20$")
    text = pl.when(is_text).then(pl.first()).cast(pl.String)
    dashed = digits.str.replace("^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    other = pl.when(pl.first().bin.size() == 16).then(dashed).otherwise("0x" + digits)
    return cells.to_frame().select(text.fill_null(other)).to_series()


def picked(name: str, series: pl.Series, places: np.ndarray) -> pl.Series:
    """Like `gather`, whose query plan would cost as much as scoring one user."""
    if series.dtype == pl.Int64 and not series.has_nulls():
        return pl.Series(name, series.to_numpy()[places])
    if len(series) == 1:
        return series.new_from_index(0, len(places)).alias(name)
    return series[places.astype(np.uint32)].alias(name)


def places_among(ascending: pl.Series, ids: pl.Series) -> np.ndarray:
    """Where each id stands in a sorted series, or -1. 10 and "10" are the same id."""
    return positions(ascending, comparable(ids, ascending))


def mask_of(ascending: pl.Series, ids: pl.Series) -> np.ndarray:
    """Which of a sorted series these ids name."""
    named = np.zeros(len(ascending) + 1, bool)  # unknown ids, -1, land in the last
    named[places_among(ascending, ids)] = True
    return named[:-1]


def place_of(ascending: pl.Series, wanted: Any) -> int:
    """The same for one id, and -1 too unless it is written just as the series has it."""
    if ascending.dtype == pl.Int64 and type(wanted) in (int, np.int64):
        place = int(ascending.to_numpy().searchsorted(wanted))
    elif ascending.dtype == pl.String and isinstance(wanted, str):
        place = bisect_left(ascending, wanted)
    else:
        return -1
    return place if place < len(ascending) and ascending[place] == wanted else -1


def finder(distinct: pl.Series) -> Callable[[pl.Series], np.ndarray]:
    """Like `places_among`, for a series of any order, which is sorted once."""
    distinct = distinct.cast(pl.Int64 if distinct.dtype.is_signed_integer() else pl.String)
    order = distinct.arg_sort()
    ascending, places = distinct[order], np.append(order.to_numpy(), -1).astype(np.int32)
    return lambda ids: places[places_among(ascending, ids)]


def places_in(distinct: pl.Series, ids: pl.Series) -> np.ndarray:
    return finder(distinct)(ids)


def typed_like(known: pl.Series, ids: pl.Series) -> pl.Series:
    """The different ids in their order, in the model's type unless one of them cannot be."""
    if known.dtype != pl.Int64:
        ids = ids.cast(pl.String)
    elif ids.dtype != pl.Int64:
        integers = asked_integers(ids)
        ids = without_decimals(ids) if integers.has_nulls() else integers
    return ids.unique(maintain_order=True) if len(ids) > 1 else ids


def joined_ids(frames: Sequence[pl.DataFrame], column: str) -> pl.DataFrame:
    """One frame from several whose ids may differ in type. Integers beside text become text."""
    types = {frame[column].dtype for frame in frames}
    if len(types) > 1 and not all(dtype.is_integer() for dtype in types):
        frames = [frame.cast({column: pl.String}) for frame in frames]
    return pl.concat(frames, how="vertical_relaxed")
