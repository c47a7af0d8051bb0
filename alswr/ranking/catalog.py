"""The details of items, which are shown beside lists and which rules are judged on."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from alswr.data.lookup import places_in
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.repeats import one_row_each
from alswr.io.tables import read_item_rows
from alswr.parallel.group import Group
from alswr.ranking.options import RuleOptions
from alswr.ranking.rules import passing

_LIST_COLUMNS = ("user", "rank", "item", "score", "source")


@dataclass(frozen=True)
class Catalog:
    table: pl.DataFrame
    """An --items table, with one row for each item."""
    rows: np.ndarray
    """Each of the model's items' row in it, or -1."""
    given: pl.DataFrame
    """Its rows as they were given, which keeps apart an item's several times or places."""
    item_ids: pl.Series

    @classmethod
    def read(cls, group: Group, data: Any, reading: ReadOptions, item_ids: pl.Series) -> "Catalog":
        """Collective. Read a table of details, and find the model's items in it."""
        table = one_row_each(given := read_item_rows(group, data, reading, item_ids))
        rows = places_in(table["item"], item_ids)
        if (rows < 0).all():
            raise InputError(
                f"--items has none of the model's items, such as {item_ids[0]}, in its id column; "
                "--key-col 'items=COLUMN' names another"
            )
        return cls(table, rows, given, item_ids)

    def judged(self) -> pl.DataFrame:
        """The given rows, and an empty one for each of the model's items that has none."""
        absent = self.item_ids.filter(self.rows < 0).cast(pl.String).to_frame("item")
        return pl.concat([self.given, absent], how="diagonal")

    def beside(self, frame: pl.DataFrame, items: np.ndarray) -> pl.DataFrame:
        """The frame with the details of these item numbers, which are null where there are none."""
        rows = pl.Series(self.rows[items])
        details = self.table.drop("item").select(pl.all().gather(rows.set(rows < 0, None)))
        names = shown_names(details.columns, frame.columns)
        return frame.hstack(details.rename(names)) if details.width else frame


def shown_names(details: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """The details' names beside a list, whose own columns keep theirs."""
    names = {name: name for name in details}
    for name in details:
        if name in taken or name in _LIST_COLUMNS:
            shown = f"item_{name}"
            while shown in names.values():
                shown = f"item_{shown}"
            names[name] = shown
    return names


def allowed_by_rules(
    group: Group, details: Catalog | None, rules: RuleOptions
) -> np.ndarray | None:
    """Collective. A mask over the model's items, or None if all pass."""
    if details is None:
        if rules.need_details:
            raise InputError("--filter, --at, --until and --near need the details in --items")
        return None
    now, items = group.broadcast(datetime.now(UTC)), details.item_ids.cast(pl.String)
    allowed = passing(details.judged(), items, rules, now, group.say)
    return None if allowed.all() else allowed
