"""How long `tune` may search."""

import re
from dataclasses import dataclass

from alswr.errors import InputError
from alswr.options.keywords import check_number

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True, kw_only=True)
class TuneOptions:
    budget: str = "5m"
    """The time for the whole job, the final fit included: 90s, 5m or 2h."""

    trials: int | None = None
    """Run at most this many. By default the search ends when 40 in a row bring no gain."""

    validation: str | None = None
    """Held-out rows to judge the trials on. By default a part of the input is hidden."""

    def __post_init__(self) -> None:
        if not self.budget_seconds:
            raise InputError(f"--budget must be a time such as 90s, 5m or 2h, not {self.budget!r}")
        if self.trials is not None:
            check_number("trials", self.trials, 1, whole=True)

    @property
    def budget_seconds(self) -> float:
        match = re.fullmatch(r"(\d+\.?\d*) *([smh]?)", str(self.budget).strip().lower())
        return float(match[1]) * _UNIT_SECONDS[match[2]] if match else 0
