"""One self-contained HTML page about a model. Only writing it needs the `report` extra."""

from alswr.report.page import check_report, reporting, write_report

__all__ = ["check_report", "reporting", "write_report"]
