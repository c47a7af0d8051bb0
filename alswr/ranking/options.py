"""What to recommend, to whom, and under which rules."""

import functools
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from alswr.errors import InputError
from alswr.inputs import Actions, Id, OneOrMore, Table
from alswr.settings import as_list, check_number, flag


@dataclass(frozen=True, kw_only=True)
class RecommendOptions:
    users: Table | Iterable[Id] | Id | None = None
    """Recommend to the users in this file, one id a line."""

    top: int = 10
    """The length of each list."""

    user: OneOrMore[Id] | None = None
    """Recommend to this user only. May be repeated."""

    history: Table | None = None
    """Recommend from these fresh interactions instead of the stored ones."""

    also: Actions | None = None
    """NAME=INPUT: the fresh history of a secondary action. May be repeated."""

    for_item: OneOrMore[Id] | None = None
    """List the best users for this item instead. May be repeated."""

    allow: Table | Iterable[Id] | Id | None = None
    """A file of the only items to list: one id a line, or user,item pairs."""

    deny: Table | Iterable[Id] | Id | None = None
    """A file of items never to list: one id a line, or user,item pairs."""

    include_seen: bool = False
    """Also list items that the user already has."""

    items: Table | None = None
    """A table of item ids and details, such as titles, to show and to filter on."""

    def __post_init__(self) -> None:
        check_number("top", self.top, 1, whole=True)
        for one, other in (
            (("user", "users"), ("history", "also")),
            (("for_item",), ("user", "users", "history", "also", "allow", "deny")),
        ):
            first, second = self._given(one), self._given(other)
            if first and second:
                raise InputError(f"{flag(first)} cannot be combined with {flag(second)}")

    @property
    def is_fresh(self) -> bool:
        return self.history is not None or bool(self.also)

    def _given(self, names: tuple[str, ...]) -> Any:
        return next((name for name in names if getattr(self, name) is not None), None)


@dataclass(frozen=True, kw_only=True)
class NeighborLimits:
    allow: Table | Iterable[Id] | Id | None = None
    """A file of the only items to list as neighbours, one id a line."""

    deny: Table | Iterable[Id] | Id | None = None
    """A file of items never to list as neighbours, one id a line."""

    items: Table | None = None
    """A table of item ids and details, such as titles, to show and to filter on."""


class Condition(NamedTuple):
    field: str
    sign: str
    value: str

    @staticmethod
    @functools.lru_cache(1024)
    def of(text: str) -> Condition:
        parts = [part.strip() for part in re.split("(!=|<=|>=|==|[=<>])", text, maxsplit=1)]
        if len(parts) < 3 or not all(parts):
            raise InputError(
                f"--filter must be FIELD=VALUE, or have !=, <, <=, > or >= instead, not {text!r}"
            )
        if parts[1] == "=" and parts[2][0] in "<>":
            raise InputError(f"--filter {text!r}: write <= or >=, or == before such a value")
        if re.search(r"(?i)\s(and|or|&&?)\s+\w+\s*(!=|[=<>])", parts[2]):
            raise InputError(f"--filter {text!r} has several rules; give each as its own filter")
        return Condition(parts[0], parts[1].replace("==", "="), parts[2])

    def __str__(self) -> str:
        return "".join(self)


@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    filter: OneOrMore[str] | None = None
    """FIELD=VALUE keeps items with that value, and FIELD!=VALUE drops them. Numbers and times
    also take <, <=, > and >=. May be repeated: an item needs one of a field's values."""

    at: str | date | None = None
    """Keep items whose available_from and available_until enclose this time, by default now.
    'any' keeps them all."""

    until: str | date | None = None
    """Also keep items that become available by this time."""

    near: str | Iterable[float] | None = None
    """LAT,LON: keep items whose place is --within a distance of here."""

    within: float | None = None
    """The distance from --near, in kilometres."""

    def __post_init__(self) -> None:
        if (self.near is None) != (self.within is None):
            raise InputError("--near and --within go together")
        if self.within is not None:
            check_number("within", self.within, 0)
        self.conditions()
        self.place()
        if self.names_a_time or self.until is not None:
            self.window(datetime.now(UTC))

    @property
    def names_a_time(self) -> bool:
        return self.at != "any" and (self.at is not None or self.until is not None)

    @property
    def need_details(self) -> bool:
        return bool(self.filter) or self.near is not None or self.names_a_time

    def conditions(self) -> list[Condition]:
        return list(map(Condition.of, _texts("filter", self.filter, "genres=Drama")))

    def score_factors(self) -> list[tuple[Condition, float]]:
        return []

    def quotas(self) -> list[tuple[str, int]]:
        return []

    def window(self, now: datetime) -> tuple[datetime, datetime] | None:
        """An item must be available at some moment from the first time to the second."""
        if self.at == "any":
            if self.until is not None:
                raise InputError("--until cannot be combined with --at any")
            return None
        start = now if self.at is None else to_moment("at", self.at)
        stop = start if self.until is None else to_moment("until", self.until)
        if stop < start:
            raise InputError(f"--until {self.until} is before --at {self.at or '(now)'}")
        return start, stop

    def place(self) -> tuple[float, float] | None:
        """The latitude and longitude of --near, in degrees."""
        if self.near is None:
            return None
        try:
            parts: Any = self.near.split(",") if isinstance(self.near, str) else self.near
            latitude, longitude = map(float, parts)
            if abs(latitude) <= 90 and abs(longitude) <= 180:
                return latitude, longitude
        except TypeError, ValueError:
            pass
        raise InputError(f"--near must be LAT,LON in degrees, such as 52.5,13.4, not {self.near!r}")


@dataclass(frozen=True, kw_only=True)
class ListRules(RuleOptions):
    """With the rules that change the order of a list, which a search engine cannot apply."""

    boost: OneOrMore[str] | None = None
    """FIELD=VALUE:X multiplies the scores of items with that value by X. May be repeated."""

    max_per: OneOrMore[str] | None = None
    """FIELD=N lists at most N items with the same value of the field. May be repeated."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.score_factors()
        self.quotas()

    @property
    def need_details(self) -> bool:
        return super().need_details or bool(self.boost or self.max_per)

    def score_factors(self) -> list[tuple[Condition, float]]:
        return list(map(_boost, _texts("boost", self.boost, "genres=Drama:1.5")))

    def quotas(self) -> list[tuple[str, int]]:
        return list(map(_quota, _texts("max_per", self.max_per, "brand=2")))


def _texts(name: str, given: Any, example: str) -> list[str]:
    if isinstance(given, Mapping):  # whose values would be dropped
        raise InputError(f"{flag(name)} takes a text such as {example!r} or a list, not a dict")
    return list(map(str, as_list(given)))


def _boost(text: str) -> tuple[Condition, float]:
    condition, _, factor = text.rpartition(":")
    with suppress(ValueError):
        if 1e-6 <= float(factor) <= 1e6:
            return Condition.of(condition), float(factor)
    raise InputError(
        "--boost must be FIELD=VALUE:X, such as genres=Drama:1.5, "
        f"with an X from 0.000001 to 1,000,000, not {text!r}"
    )


def _quota(text: str) -> tuple[str, int]:
    if found := re.fullmatch(r"\s*(\S.*?)\s*=\s*([1-9][0-9]{0,8})\s*", text):
        return found[1], int(found[2])
    raise InputError(
        f"--max-per must be FIELD=N, such as brand=2, with an N of at least 1, not {text!r}"
    )


def to_moment(name: str, value: str | date) -> datetime:
    """A time without a zone is UTC."""
    try:
        moment = datetime.fromisoformat(str(value))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        raise InputError(
            f"{flag(name)} must be a time such as 2026-05-01 or 2026-05-01T20:00Z, not {value!r}"
        ) from None
