"""What rules mean for each item. A column is read once, and recent rulings are kept."""

import functools
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.data.cells import marked
from alswr.data.lookup import places_in
from alswr.errors import InputError
from alswr.io.columns.names import find_column
from alswr.parallel.partition import offsets
from alswr.ranking.availability import coordinates, kilometres, schedule
from alswr.ranking.details import Detail
from alswr.ranking.filters import tests_of, unmatched
from alswr.ranking.options import Condition, RuleOptions
from alswr.ranking.reordering import Boosts, Quotas

_KEPT_CELLS, _KEPT_RULINGS = 1 << 25, 256
_NEVER = np.iinfo(np.int64).max


class Ruling(NamedTuple):
    """Its arrays are shared between calls, and must not be changed."""

    allowed: np.ndarray | None = None
    """A mask over the items, or None if all pass."""
    boosts: Boosts | None = None
    quotas: Quotas | None = None
    remarks: tuple[str, ...] = ()
    """What the log should say."""


class _Schedule(NamedTuple):
    rows: np.ndarray
    opens: np.ndarray
    closes: np.ndarray
    openings: np.ndarray
    """`opens` in ascending order."""
    closings: np.ndarray


class RuleMasks:
    """For these text ids, from a table of details with any number of rows for an item."""

    def __init__(self, details: pl.DataFrame, items: pl.Series, key: str = "item") -> None:
        self._details, self._count, self._key = details, len(items), key
        self._owners = places_in(items, details["item"])
        self._detail = functools.cache(lambda name: Detail.of(details[name]))
        self._keys = functools.cache(lambda name, loose: self._detail(name).keys(loose=loose))
        self._groups = functools.cache(self._groups_of)
        kept = functools.lru_cache(min(_KEPT_RULINGS, _KEPT_CELLS // (len(items) + 1) + 4))
        self._ruling = kept(self._ruling_of)

    def ruling(self, rules: RuleOptions, now: datetime) -> Ruling:
        """A missing time is no limit, but a missing place is nowhere."""
        asked = tuple(rules.conditions()), tuple(rules.score_factors()), tuple(rules.quotas())
        return self._ruling(*asked, self._period(rules, now), rules.place(), rules.within)

    def _period(self, rules: RuleOptions, now: datetime) -> tuple[int, int] | None:
        """How many rows have opened, and how many have closed. Only those change the ruling."""
        if not (window := rules.window(now)):
            return None
        if (times := self._schedule) is None:
            if rules.names_a_time:
                raise InputError(
                    "--at and --until need available_from or available_until in --items"
                )
            return None
        start, stop = (round(moment.timestamp() * TICKS_PER_SECOND) for moment in window)
        opened = times.openings.searchsorted(stop, "right")
        return int(opened), int(times.closings.searchsorted(start))

    def _ruling_of(
        self,
        conditions: Sequence[Condition],
        boosts: Sequence[tuple[Condition, float]],
        quotas: Sequence[tuple[str, int]],
        period: tuple[int, int] | None,
        place: tuple[float, float] | None,
        within: float,
    ) -> Ruling:
        remarks: list[str] = []
        passes = np.ones(self._count, bool)
        for mask in self._filtered(conditions, "--filter", remarks):
            passes &= mask
        if period is not None and (times := self._schedule) is not None:
            is_open = times.opens < np.append(times.openings, _NEVER)[period[0]]
            is_open &= times.closes >= np.append(times.closings, _NEVER)[period[1]]
            passes &= self._having(times.rows[is_open]) | ~self._having(times.rows)
        if place is not None:
            if self._places is None:
                raise InputError("--near needs the columns lat and lon, or location, in --items")
            passes &= self._having(kilometres(self._places, np.array(place)) <= within)
        if not passes.any():
            remarks.append("No item passes the rules, so every list is empty")
        lifted = [(next(self._filtered([own], "--boost", remarks)), x) for own, x in boosts]
        return Ruling(
            None if passes.all() else passes,
            Boosts.of(lifted) if lifted else None,
            self._quotas(quotas) if quotas else None,
            tuple(remarks),
        )

    def _filtered(
        self, conditions: Sequence[Condition], option: str, remarks: list[str]
    ) -> Iterator[np.ndarray]:
        """Masks that an item must pass."""
        details = self._details
        matches, ranges = tests_of(
            conditions, details.columns, lambda name: self._detail(name).type, option, self._key
        )

        def matched(rule: str, rows: pl.Series) -> np.ndarray:
            if not (mask := self._having(rows.to_numpy())).any():
                remarks.append(unmatched(rule))
            return mask

        wanted: dict[str, np.ndarray] = {}
        for rule, name, keys, excludes in matches:
            if name == "item":
                mask = matched(rule, details[name].is_in(keys).arg_true())
            else:
                named = self._keys(name, excludes)
                mask = matched(rule, named["row"].filter(named["key"].is_in(keys)))
            if excludes:
                yield ~mask
            else:
                wanted[name] = mask | wanted.get(name, False)
        yield from wanted.values()
        for rule, name, low, high in ranges:
            values = self._detail(name).values
            if values["amount"].has_nulls():
                stray = values["text"].filter(values["amount"].is_null()).min()
                remarks.append(
                    f"{rule}: values such as {stray!r:.60} cannot be compared, so they fail"
                )
            amounts, inside = values["amount"].to_numpy(), np.ones(len(values), bool)
            if low:
                inside &= amounts > low.amount if low.is_strict else amounts >= low.amount
            if high:
                inside &= amounts < high.amount if high.is_strict else amounts <= high.amount
            yield matched(rule, values["row"].filter(inside))

    def _quotas(self, quotas: Sequence[tuple[str, int]]) -> Quotas:
        fields = [find_column(self._details.columns, name, "--max-per") for name, _ in quotas]
        items, groups, counts = zip(*map(self._groups, fields), strict=True)
        joined = [own + first for own, first in zip(groups, offsets(counts), strict=False)]
        cells = marked(np.concatenate(items), np.concatenate(joined), self._count, sum(counts))
        return Quotas(cells, np.repeat(np.array([most for _, most in quotas], np.int32), counts))

    def _groups_of(self, name: str) -> tuple[np.ndarray, np.ndarray, int]:
        """Pairs of an item and the number of one of its values, and how many values there are."""
        values = self._detail(name).single_values()
        items, groups = self._owners[values["row"].to_numpy()], values["text"].rank("dense")
        numbers = groups.to_numpy().astype(np.int64) - 1
        return items[items >= 0], numbers[items >= 0], groups.n_unique()

    def _having(self, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(self._count + 1, bool)  # rows of unknown items, -1, land in the last
        mask[self._owners[rows]] = True
        return mask[:-1]

    @functools.cached_property
    def _schedule(self) -> _Schedule | None:
        if (limits := schedule(self._details)) is None:
            return None
        opens = limits["opens"].fill_null(-_NEVER).to_numpy()
        closes = limits["closes"].fill_null(_NEVER - 1).to_numpy()
        return _Schedule(limits["row"].to_numpy(), opens, closes, np.sort(opens), np.sort(closes))

    @functools.cached_property
    def _places(self) -> np.ndarray | None:
        return coordinates(self._details)
