"""How to hold out rows, how to score a model on them, and the page that sums it up."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from alswr.errors import InputError
from alswr.inputs import Place, Table
from alswr.settings import check_choice, check_number

By = Literal["random", "user", "last", "time"]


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

    seed: int = 0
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
    """A table of item ids and titles, which the report shows."""

    def __post_init__(self) -> None:
        if self.items is not None and self.report is None:
            raise InputError("--items gives titles to the report; add --report page.html")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    top: int = 10
    """The length of the lists that the ranking metrics score."""

    def __post_init__(self) -> None:
        check_number("top", self.top, 1, whole=True)
