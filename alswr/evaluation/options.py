"""How to hold out rows, how to score a model on them, and the page that sums it up."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from alswr.errors import InputError
from alswr.inputs import Id, OneOrMore, Place, Table
from alswr.needs import Need, only_for
from alswr.settings import as_list, check_choice, check_number

By = Literal["random", "user", "last", "time"]

_RANDOM = Need("random split", lambda call: call.part(SplitOptions).way in ("random", "user"))


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    by: By | None = None
    """Hold out random pairs (the default), a random share of each user's items, each user's last
    event, or all rows from one moment on."""

    at: str | int | date | None = None
    """Cut at this date, ISO time or epoch time. It implies --by time."""

    primary: str | int | None = None
    """The value of --action-col to hold out, such as buy."""

    fraction: float = 0.1
    """The share that goes to the test side."""

    seed: int = only_for(_RANDOM, 0)
    """Another seed gives another random split."""

    def __post_init__(self) -> None:
        check_choice("by", self.way, By)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        check_number("fraction", self.fraction, 0, 1)
        if self.fraction in (0, 1):
            raise InputError(f"--fraction {self.fraction} leaves one side empty; try 0.1")
        if self.at is not None and self.way != "time":
            raise InputError(f"--at cuts by time, so it cannot be combined with --by {self.by}")
        if self.fraction != SplitOptions.fraction and (self.at is not None or self.by == "last"):
            raise InputError("--fraction has no say beside --at or --by last; leave it out")

    @property
    def way(self) -> By:
        return self.by or ("random" if self.at is None else "time")


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    report: Place | None = None
    """Also write one self-contained HTML page, with charts and sample recommendations."""

    items: Table | None = None
    """A table of item ids and details, for the report to show and for the rules to test."""


@dataclass(frozen=True, kw_only=True)
class FitReportOptions(ReportOptions):
    items: Table | None = None
    """A table of item ids and details: their features, and the titles that the report shows."""


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    top: OneOrMore[int | str] = 10
    """The length of the lists that the ranking metrics score. May be repeated."""

    include_seen: bool = False
    """Also list items that the user already has, and score test pairs that are in training too."""

    lists: Table | None = None
    """A table of user, rank, item that any program made, to score beside or without a model."""

    primary: str | int | None = None
    """The value of --action-col that counts as a hit. By default it is the model's own."""

    allow: Table | Iterable[Id] | Id | None = None
    """A file of the only items to list: one id a line, or user,item pairs."""

    deny: Table | Iterable[Id] | Id | None = None
    """A file of items never to list: one id a line, or user,item pairs."""

    def __post_init__(self) -> None:
        for top in self.tops or [0]:
            check_number("top", top, 1, whole=True)

    @property
    def tops(self) -> list[int]:
        given = (int(top) if str(top).isdecimal() else top for top in as_list(self.top))
        return list(dict.fromkeys(given))
