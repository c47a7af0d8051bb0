"""Ids as a page shows them: by their titles, where a table gives any."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from alswr.evaluation.page_options import PageOptions
from alswr.evaluation.report.saving import check_report
from alswr.io.columns.names import plain
from alswr.io.options import ReadOptions
from alswr.io.tables import read_items
from alswr.parallel.group import Group

NO_TITLES = pl.DataFrame(schema={"item": pl.String, "title": pl.String})
_LONGEST = 70


class Titles:
    def __init__(
        self, group: Group, options: PageOptions, reading: ReadOptions, inputs: Iterable[object]
    ) -> None:
        """Collective. Before the work, refuses a page that could not be written after it."""
        self._table = NO_TITLES
        if options.report is not None:
            check_report(group, options.report, [*inputs, options.items])
        if options.items is not None:
            self._table = titles_of(read_items(group, options.items, reading))

    def of(self, ids: pl.Series) -> list[str]:
        wanted = ids.cast(pl.String).to_frame("item")
        found = wanted.join(self._table, "item", "left", maintain_order="left")
        return [_short(title or item) for item, title in found["item", "title"].rows()]


def titles_of(details: pl.DataFrame) -> pl.DataFrame:
    """The column that is called something like title or name, or else the first of text."""
    texts = details.drop("item").select(pl.col(pl.String)).columns
    named = [column for word in ("title", "name") for column in texts if word in plain(column)]
    return details.select("item", title=details[(named or texts)[0]]) if texts else NO_TITLES


def _short(text: Any) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
