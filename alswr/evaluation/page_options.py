"""The page that sums up a decomposition or a clustering."""

from dataclasses import dataclass

from alswr.errors import InputError
from alswr.inputs import Place, Table


@dataclass(frozen=True, kw_only=True)
class PageOptions:
    report: Place | None = None
    """Also write one self-contained HTML page, with charts and each part's top terms or titles."""

    items: Table | None = None
    """A table of ids and titles, for the report to show."""

    def __post_init__(self) -> None:
        if self.items is not None and self.report is None:
            raise InputError("--items gives the titles of a report, so it needs --report")
