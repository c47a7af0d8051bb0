"""The page that sums up a model."""

from dataclasses import dataclass

from alswr.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    report: str | None = None
    """Also write one self-contained HTML page, with charts and sample recommendations."""

    items: str | None = None
    """A table of item ids and titles, which the report shows."""

    def __post_init__(self) -> None:
        if self.items is not None and self.report is None:
            raise InputError("--items gives titles to the report; add --report page.html")
