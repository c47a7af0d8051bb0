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
from alswr.io.tables import read_items
from alswr.parallel.group import Group
from alswr.ranking.options import RuleOptions
from alswr.ranking.rules import passing

_LIST_COLUMNS = ("user", "rank", "item", "score", "source")


@dataclass(frozen=True)
class Catalog:
    """An --items table, and each of the model's items' row in it, or -1."""

    table: pl.DataFrame
    rows: np.ndarray

    @classmethod
    def read(cls, group: Group, data: Any, reading: ReadOptions, item_ids: pl.Series) -> "Catalog":
        """Collective. Read a table of details, and find the model's items in it."""
        table = read_items(group, data, reading, item_ids)
        rows = places_in(table["item"], item_ids)
        if (rows < 0).all():
            raise InputError(
                f"--items has none of the model's items, such as {item_ids[0]}, in its id column; "
                "--key-col 'items=COLUMN' names another"
            )
        return cls(table, rows)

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
    # An item without details is judged as a row of nulls, which stands last.
    table = pl.concat([details.table, details.table.clear(1)])
    allowed = passing(table, rules, group.broadcast(datetime.now(UTC)))[details.rows]
    return None if allowed.all() else allowed
