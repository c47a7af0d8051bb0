"""From a caller's options to the limits on lists, and the details shown beside them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from alswr.algorithms.limits import Limits, marked, with_cells
from alswr.algorithms.rules import passing
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.tables import read_id_list, read_items
from alswr.models.lookup import id_series, places_among, places_in
from alswr.options.reading import ReadOptions
from alswr.options.recommending import RecommendOptions
from alswr.options.rules import RuleOptions
from alswr.parallel.group import Group

_LIST_COLUMNS = ("user", "rank", "item", "score", "source")


def asked_ids(group: Group, single: Any, listed: Any = None) -> pl.Series:
    """Collective. The ids of a repeatable option, then those of a file or list, on every rank."""
    parts = []
    if single is not None:
        is_many = isinstance(single, Iterable) and not isinstance(single, str)
        parts.append(id_series(list(single) if is_many else [single]))
    if listed is not None:
        table = _id_table(group, listed)
        if "id" not in table.columns:
            raise InputError("--users takes one id a line, not pairs")
        parts.append(table.to_series())
    return parts[0] if len(parts) == 1 else pl.concat([part.cast(pl.String) for part in parts])


def _id_table(group: Group, data: Any) -> pl.DataFrame:
    values = data.tolist() if isinstance(data, np.ndarray) else data
    # Plain ids skip the table reader, which would cost more than scoring one user does.
    if isinstance(values, list | range) and set(map(type, values)) <= {int, str}:
        return id_series(values).to_frame()
    return read_id_list(group, data)


@dataclass(frozen=True)
class Details:
    """An --items table, and each of the model's items' row in it, or -1."""

    table: pl.DataFrame
    rows: np.ndarray

    @classmethod
    def read(cls, group: Group, data: Any, reading: ReadOptions, item_ids: pl.Series) -> "Details":
        """Collective."""
        table = read_items(group, data, reading)
        rows = places_in(table["item"], item_ids)
        if (rows < 0).all():
            raise InputError(
                f"--items has none of the model's items, such as {item_ids[0]}, in its id column"
            )
        return cls(table, rows)

    def beside(self, frame: pl.DataFrame, items: np.ndarray) -> pl.DataFrame:
        """The frame with the details of these item numbers, which are null where there are none."""
        rows = pl.Series(self.rows[items])
        details = self.table.drop("item").select(pl.all().gather(rows.set(rows < 0, None)))
        return frame.hstack(details.rename(shown_name)) if details.width else frame


def shown_name(detail: str) -> str:
    """A detail's name beside a list, whose own columns keep theirs."""
    return f"item_{detail}" if detail in _LIST_COLUMNS else detail


def allowed_by_rules(
    group: Group, details: Details | None, rules: RuleOptions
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


def limits_for(
    group: Group,
    options: RecommendOptions,
    users: pl.Series,
    seen: SparseRows,
    item_ids: pl.Series,
    allowed: np.ndarray | None,
) -> Limits:
    """Collective. The limits for this rank's users, whose rows in `seen` are in the same order."""
    height, width = len(users), len(item_ids)
    left_out = SparseRows.empty(height, width) if options.include_seen else seen
    only = None
    for data, allows in ((options.allow, True), (options.deny, False)):
        if data is None:
            continue
        table = _id_table(group, data)
        columns = places_among(item_ids, table["id" if "id" in table.columns else "item"])
        if allows and not (columns >= 0).any():
            group.say("The model knows none of the items in --allow, so every list is empty")
        if "id" in table.columns:
            named = np.zeros(width, bool)
            named[columns[columns >= 0]] = True
            allowed = (named == allows) if allowed is None else allowed & (named == allows)
            continue
        rows = places_in(users, table["user"])
        here = (rows >= 0) & (columns >= 0)
        if allows:
            only = marked(rows[here], columns[here], height, width)
        else:
            left_out = with_cells(left_out, rows[here], columns[here])
    return Limits(min(options.top, width), left_out, allowed, only)
