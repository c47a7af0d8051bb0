"""What to take out of a model, and in what form."""

from dataclasses import dataclass
from typing import Literal

from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.settings import check_choice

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
