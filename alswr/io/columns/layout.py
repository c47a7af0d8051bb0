"""How a table of interactions is converted, settled once from its first rows."""

from dataclasses import dataclass

import polars as pl

from alswr.io.columns.choice import Known
from alswr.io.columns.names import described
from alswr.io.columns.roles import find_roles
from alswr.io.columns.times import time_formats, to_times
from alswr.io.columns.values import (
    decimal_mark,
    is_blank,
    plain_ids,
    to_ids,
    to_text,
    to_values,
)
from alswr.io.options import ReadOptions
from alswr.io.source import Rows, Source, Wanted


@dataclass(frozen=True)
class Layout:
    columns: dict[str, str]
    """The column of each role that the input has."""
    wanted: Wanted
    decimal: str | None
    time_formats: list[str]
    integers: tuple[str, ...] = ()
    """The id columns that start with integers, in which 7.0 is 7."""
    sole_action: str | None = None
    """If nobody has said what the actions mean, all rows must have this one."""

    def describe(self, sample: pl.DataFrame) -> str:
        texts = [sample[column] for column in self.integers if sample[column].dtype == pl.String]
        has_floats = any(text.str.contains("[.,]").any() for text in texts)
        return described(self.columns) + " (the id 7.0 is read as 7)" * has_floats

    def without_guests(self, rows: Rows) -> Rows:
        return rows.keeping(~is_blank(rows.frame[self.columns["user"]]))

    def convert(self, rows: Rows) -> pl.DataFrame:
        """Checked columns under the names of their roles."""
        columns = self.columns
        found = {
            role: to_ids(rows, columns[role], role, columns[role] in self.integers)
            for role in ("user", "item")
        }
        if "value" in columns:
            found["value"] = to_values(rows, columns["value"], self.decimal)
        if "time" in columns:
            found["time"] = to_times(rows, columns["time"], self.time_formats)
        if "action" in columns:
            actions = to_text(rows, columns["action"])
            if self.sole_action is None:
                rows.refuse(actions.is_null(), lambda _: "the action is missing; see --action-col")
                found["action"] = actions
            else:
                rows.refuse(actions != self.sole_action, lambda row: self._mixed(actions[row]))
        return pl.DataFrame(found)

    def _mixed(self, other: str) -> str:
        column = self.columns["action"]
        return (
            f"column {column} holds several actions, such as {self.sole_action!r} and {other!r}; "
            f"--action-col {column!r} tells them apart, and --action-col none counts all rows alike"
        )


def find_layout(source: Source, options: ReadOptions, known: Known) -> Layout:
    """Collective."""
    sample = source.sample
    with source.named_in_errors():
        columns = find_roles(sample, source.partitions, options, known)
    decimal, formats, sole_action = options.decimal, None, None
    wanted: dict[str, type[pl.DataType]] = dict.fromkeys(columns.values(), pl.String)
    if "value" in columns:
        decimal = decimal or decimal_mark(sample[columns["value"]])  # type: ignore[assignment]
        wanted[columns["value"]] = pl.String if decimal == "," else pl.Float32
    if "time" in columns:
        with source.named_in_errors():
            cells = sample[columns["time"]]
            formats = time_formats(f"column {cells.name}", cells, options.date_format)
    if "action" in columns and options.action_col is None and known.action_col is None:
        actions = plain_ids(sample[columns["action"]])
        sole_action = None if set(actions) <= set(known.actions) else actions[0]
    for cells in (sample[columns[role]] for role in ("user", "item", "time") if role in columns):
        if cells.dtype == pl.String and cells.str.contains(r"^-?\d{1,18}$").all():
            wanted[cells.name] = pl.Int64
    ids = {columns[role]: role for role in ("user", "item")}
    integers = tuple(c for c in ids if known.are_integers(ids[c], sample[c], source.has_type(c)))
    return Layout(columns, wanted, decimal, formats or [], integers, sole_action)
