"""What a hybrid should be good at, and what it may be made of."""

from dataclasses import dataclass
from datetime import timedelta

from alswr.errors import InputError
from alswr.inputs import OneOrMore, Place, Table
from alswr.settings import as_list, check_number, seconds_in

PARTS = ("indicators", "next", "als", "trend", "repeat", "content")


@dataclass(frozen=True, kw_only=True)
class HybridOptions:
    horizon: str | timedelta | None = None
    """What to be good at: each user's next event, the events of a coming time such as 30d, or any
    of a user's items. By default it is next if the rows have times, and otherwise any."""

    parts: OneOrMore[str] | None = None
    """Use only these, between commas: indicators, next, als, trend, repeat, content. By default
    all that the data allows. Those that do not help are dropped."""

    seed: int = 0
    """Decides the hidden rows and the starting vectors."""

    def __post_init__(self) -> None:
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        is_duration = seconds_in(self.horizon) and not str(self.horizon).isdecimal()
        if self.horizon not in (None, "next", "any") and not is_duration:
            raise InputError(
                f"--horizon must be next, any or a time such as 12h or 30d, not {self.horizon!r}"
            )
        names = self.part_names
        if not names or not set(names) <= set(PARTS):
            raise InputError(f"--parts must be some of {', '.join(PARTS)}, not {self.parts!r}")

    @property
    def part_names(self) -> list[str]:
        if self.parts is None:
            return list(PARTS)
        names = ",".join(as_list(self.parts)).replace(" ", "").lower().split(",")
        return sorted(filter(None, set(names)))


@dataclass(frozen=True, kw_only=True)
class HybridFiles:
    validation: Table | None = None
    """Held-out rows to choose the settings on. By default a part of the input is hidden."""

    checkpoint: Place | None = None
    """Save progress here. The same command resumes from it, on any number of ranks."""
