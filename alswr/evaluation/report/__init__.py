"""One self-contained HTML page about a model. Only writing it needs the `report` extra."""

from alswr.evaluation.report.page import reporting, write_report

__all__ = ["reporting", "write_report"]
