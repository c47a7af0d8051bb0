"""The details of items, which are shown beside lists and which rules are judged on."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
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
from alswr.ranking.ruling import RuleMasks, Ruling

_LIST_COLUMNS = ("user", "rank", "item", "score", "source")


@dataclass(frozen=True, eq=False, repr=False)
class Catalog:
    """A table of details, prepared for one model's items. It can stand wherever --items does."""

    table: pl.DataFrame
    """An --items table, with one row for each item."""
    rows: np.ndarray
    """Each of the model's items' row in it, or -1."""
    given: pl.DataFrame
    """Its rows as they were given, which keeps apart an item's several times or places."""
    item_ids: pl.Series
    path: Path | None = None
    """The local file that it was read from, which no output may replace."""
    key: str = "item"
    """What the table called its column of ids."""

    @classmethod
    def read(cls, group: Group, data: Any, reading: ReadOptions, item_ids: pl.Series) -> Catalog:
        """Collective. Read a table of details, and find the model's items in it."""
        if not isinstance(data, Catalog):
            given, key = read_item_rows(group, data, reading, item_ids)
            table = one_row_each(given := given.rechunk())
            is_file = isinstance(data, str | os.PathLike) and os.path.exists(data)  # noqa: PTH110
            path = Path(data).absolute() if is_file else None
        elif data.item_ids is item_ids:
            return data
        else:
            table, given, path, key = data.table, data.given, data.path, data.key
        rows = places_in(table["item"], item_ids)
        if (rows < 0).all():
            raise InputError(
                f"--items has none of the model's items, such as {item_ids[0]}, in its id column; "
                "--key-col 'items=COLUMN' names another"
            )
        return cls(table, rows, given, item_ids, path, key)

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    @cached_property
    def masks(self) -> RuleMasks:
        return RuleMasks(self.judged(), self.item_ids.cast(pl.String), self.key)

    def show(self, group: Group) -> None:
        """Tell --verbose how the table was matched to the model."""
        found = f"{np.count_nonzero(self.rows >= 0):,} of the model's {len(self.rows):,} items"
        group.detail(f"The details' column {self.key} names {found}")

    def judged(self) -> pl.DataFrame:
        """The given rows, and an empty one for each of the model's items that has none."""
        absent = self.item_ids.filter(self.rows < 0).cast(pl.String).to_frame("item")
        return pl.concat([self.given, absent], how="diagonal")

    def beside(self, frame: pl.DataFrame, items: np.ndarray) -> pl.DataFrame:
        """The frame with the details of these item numbers, which are null where there are none."""
        return frame.hstack(self.columns_of(items, tuple(frame.columns)))

    def columns_of(self, items: np.ndarray, taken: tuple[str, ...] = ()) -> list[pl.Series]:
        """The same details alone, under names that are not `taken`."""
        if (details := self._renamed.get(taken)) is None:
            details = self.table.drop("item")
            details = self._renamed[taken] = details.rename(shown_names(details.columns, taken))
        rows = self.rows[items]
        if details.width and rows.min(initial=0) >= 0:
            return details[rows.astype(np.uint32)].get_columns()
        places = pl.Series(rows).scatter(np.flatnonzero(rows < 0), None)
        return [column.gather(places) for column in details]

    @cached_property
    def _renamed(self) -> dict[tuple[str, ...], pl.DataFrame]:
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, (self.table, self.rows, self.given, self.item_ids, self.path, self.key)

    def __repr__(self) -> str:
        return f"Catalog(items={len(self.table)}, details={self.table.columns[1:]})"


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


def allowed_by_rules(group: Group, details: Catalog | None, rules: RuleOptions) -> Ruling:
    """Collective. What the rules mean for the model's items, at the present time."""
    if details is None:
        if rules.need_details:
            raise InputError(
                "--filter, --boost, --max-per, --at, --until and --near need the details in --items"
            )
        return Ruling()
    ruling = details.masks.ruling(rules, group.broadcast(datetime.now(UTC)))
    for remark in ruling.remarks:
        group.say(remark)
    return ruling
