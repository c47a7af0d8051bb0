"""What to ask of any kind of model: an explanation, or its contents."""

from dataclasses import dataclass
from typing import Literal

from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.inputs import Actions, Id, Table
from alswr.settings import check_choice, check_number

ExportFormat = Literal["table", "spark"]


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    format: ExportFormat = "table"
    """A table in the format of the output's ending, or a folder that Spark's ALSModel loads."""

    of: Side | None = None
    """Write only the users' or only the items' factors. By default one table holds both."""

    def __post_init__(self) -> None:
        check_choice("format", self.format, ExportFormat)
        if self.of is not None:
            check_choice("of", self.of, Side)
            if self.format == "spark":
                raise InputError("a Spark model needs both users and items; leave out --of")


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    user: Id | None = None
    """The user's id."""

    item: Id | None = None
    """The id of the item whose score is explained."""

    top: int | None = None
    """Show only this many of the largest contributions."""

    history: Table | None = None
    """One user's fresh interactions, in place of --user."""

    also: Actions | None = None
    """NAME=INPUT: that user's fresh history of a secondary action. May be repeated."""

    items: Table | None = None
    """A table of item ids and details, such as titles, to show beside the contributions."""

    def __post_init__(self) -> None:
        if self.top is not None:
            check_number("top", self.top, 0, whole=True)
