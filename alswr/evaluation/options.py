"""How to hold out rows, how to score a model on them, and the page that sums it up."""

from dataclasses import dataclass
from typing import Literal

from alswr.errors import InputError
from alswr.inputs import Place, Table
from alswr.settings import check_choice, check_number

By = Literal["random", "user", "time"]


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    by: By = "random"
    """Hold out random pairs, a random share of each user's items, or the latest rows."""

    fraction: float = 0.1
    """The share that goes to the test side."""

    seed: int = 0
    """Another seed gives another random split."""

    def __post_init__(self) -> None:
        check_choice("by", self.by, By)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        check_number("fraction", self.fraction, 0, 1)
        if self.fraction in (0, 1):
            raise InputError(f"--fraction {self.fraction} leaves one side empty; try 0.1")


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
