"""How to read an input table."""

from dataclasses import dataclass
from typing import Literal

from alswr.options.keywords import check_choice

Duplicates = Literal["last", "sum", "mean", "error"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    user_col: str | int | None = None
    """The user column: a name, or a position from 0."""

    item_col: str | int | None = None
    """The item column: a name, or a position from 0."""

    value_col: str | int | None = None
    """The column of ratings or counts: a name, or a position from 0."""

    time_col: str | int | None = None
    """The column of times: a name, or a position from 0."""

    duplicates: Duplicates | None = None
    """What a repeated pair becomes. By default explicit keeps the last, and implicit sums."""

    def __post_init__(self) -> None:
        if self.duplicates is not None:
            check_choice("duplicates", self.duplicates, Duplicates)
