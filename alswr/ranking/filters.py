"""From the text of --filter to tests on keys and amounts, which any engine can make."""

import functools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.io.columns.names import find_column, plain
from alswr.ranking.detail_types import DetailType, as_numbers, as_seconds, numerals, spellings
from alswr.ranking.details import folded
from alswr.ranking.options import Condition, to_moment

_EXAMPLES = {
    "number": "a number such as 4.5",
    "time": "a time such as 2026-05-01 or 2026-05-01T20:00Z",
    "clock": "a time of day such as 20:00",
}


class Match(NamedTuple):
    """Holds for an item with one of these keys. Those of the column `item` are the ids."""

    rule: str
    column: str
    keys: list[str]
    excludes: bool


class Bound(NamedTuple):
    amount: float
    is_strict: bool


class Range(NamedTuple):
    """Holds for an item with an amount between the bounds."""

    rule: str
    column: str
    low: Bound | None
    high: Bound | None


def tests_of(
    conditions: Sequence[Condition],
    columns: Sequence[str],
    type_of: Callable[[str], DetailType],
    option: str = "--filter",
    key: str = "item",
) -> tuple[list[Match], list[Range]]:
    """A match for each = and !=, and one range for all the comparisons of a column.

    `key` is another name of the column `item`.
    """
    matches: list[Match] = []
    compared: dict[str, list[Condition]] = {}
    for condition in conditions:
        is_key = condition.field not in columns and plain(condition.field) == plain(key)
        column = "item" if is_key else find_column(columns, condition.field, option)
        excludes = condition.sign == "!="
        if condition.sign not in ("=", "!="):
            compared.setdefault(column, []).append(condition)
        elif column == "item":
            matches.append(Match(str(condition), column, [condition.value], excludes))
        else:
            keys = _keys(condition, type_of(column))
            matches.append(Match(str(condition), column, list(keys), excludes))
    return matches, [_range(column, own, type_of(column)) for column, own in compared.items()]


def unmatched(rule: str) -> str:
    return f"The filter {rule} matches no item"


@functools.lru_cache(1024)
def _keys(condition: Condition, of: DetailType) -> tuple[str, ...]:
    excludes = condition.sign == "!="
    several = re.split(r"\||(?<=\D),(?=\S)", condition.value) if excludes else []
    values = [condition.value, *map(str.strip, several)]
    keys = folded(pl.Series(values)).to_list() if excludes else list(values)
    for value in values if excludes or not of.has_codes else ():
        if (span := _span(value, of)) is None:
            continue
        if excludes:
            _refuse_doubt(condition, of)
        if span[0] == span[1]:  # a longer time is its own key
            keys.append(spellings(pl.Series([value]), pl.Series(span[:1]), of)[0].item())
    return tuple(dict.fromkeys(filter(None, keys)))


def _range(column: str, conditions: list[Condition], of: DetailType) -> Range:
    lows, highs = [], []
    for condition in conditions:
        if of.kind == "text":
            raise InputError(
                f"the filter {condition} needs numbers or times, and {column} has none"
            )
        _refuse_doubt(condition, of)
        if (span := _span(condition.value, of)) is None:
            raise InputError(f"the filter {condition} needs {_EXAMPLES[of.kind]}")
        is_strict = "=" not in condition.sign
        if ">" in condition.sign:
            lows.append(Bound(span[is_strict], is_strict))
        else:
            highs.append(Bound(span[not is_strict], is_strict))
    high = min(highs, key=lambda own: (own.amount, not own.is_strict), default=None)
    return Range(" and ".join(map(str, conditions)), column, max(lows, default=None), high)


def _refuse_doubt(condition: Condition, of: DetailType) -> None:
    if of.doubt:
        raise InputError(f"--items cannot be filtered by {str(condition)!r}: {of.doubt}")


@functools.lru_cache(1024)
def _span(value: str, of: DetailType) -> tuple[float, float] | None:
    """The first and last amount that a value stands for. They differ for a day, month or year."""
    if of.kind == "text":
        return None
    if of.kind == "time":
        with suppress(ValueError):
            if re.fullmatch(r"\d{4}(-\d\d){0,2}", value):
                period = np.datetime64(value)
                bounds = period, period + np.ones((), period.dtype.str.replace("M8", "m8"))
                first, following = np.array(bounds, "datetime64[ms]").astype(float)
                return float(first), float(following - 1)
            amount = float(
                np.datetime64(to_moment("filter", value).replace(tzinfo=None), "ms").astype(int)
            )
            return amount, amount
        return None
    text = pl.Series([value])
    amounts = as_seconds(text) if of.kind == "clock" else as_numbers(numerals(text, of), None)
    return None if amounts[0] is None else (amounts[0], amounts[0])
