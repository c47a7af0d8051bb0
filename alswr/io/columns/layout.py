"""Which column plays which role in a table of ratings, settled once from its first rows."""

from dataclasses import dataclass

import polars as pl

from alswr.errors import InputError
from alswr.io.columns.names import by_position, find_column, is_index, named_for, plain, role_of
from alswr.io.columns.times import time_formats, to_times
from alswr.io.columns.values import (
    are_float_ids,
    decimal_mark,
    to_ids,
    to_numbers,
    to_text,
    to_values,
)
from alswr.io.options import ReadOptions
from alswr.io.source import Rows, Source, Wanted

ROLES = ("user", "item", "value", "time", "action")


@dataclass(frozen=True)
class Layout:
    columns: dict[str, str]
    """The column of each role that the input has."""
    wanted: Wanted
    decimal: str | None
    time_formats: list[str]
    floats: tuple[str, ...] = ()
    """The id columns whose integers are all written like 7.0."""

    def describe(self) -> str:
        return ", ".join(
            f"{role} = {'column ' if column.isdecimal() else ''}{column}"
            + " (7.0 is read as 7)" * (column in self.floats)
            for role, column in self.columns.items()
        )

    def convert(self, rows: Rows) -> pl.DataFrame:
        """Checked columns under the names of their roles."""
        columns = self.columns
        found = {
            role: to_ids(rows, columns[role], role, columns[role] in self.floats)
            for role in ("user", "item")
        }
        if "value" in columns:
            found["value"] = to_values(rows, columns["value"], self.decimal)
        if "time" in columns:
            found["time"] = to_times(rows, columns["time"], self.time_formats)
        if "action" in columns:
            found["action"] = to_text(rows, columns["action"], rows.frame[columns["action"]])
            rows.refuse(found["action"].is_null(), lambda row: "the action is missing")
        return pl.DataFrame(found)


def given_columns(options: ReadOptions) -> dict[str, str | int]:
    given = {role: getattr(options, f"{role}_col") for role in ROLES}
    return {role: column for role, column in given.items() if column is not None}


def find_layout(source: Source, options: ReadOptions) -> Layout:
    try:
        return _find_layout(source, options)
    except InputError as error:
        raise error.with_message(error.message, file=source.file) from None


def _find_layout(source: Source, options: ReadOptions) -> Layout:
    sample = source.sample
    try:
        columns = _find_columns(sample, source.partitions, options)
    except InputError as error:
        raise error.with_message(f"{source.name}: {error.message}") from None
    decimal, formats = options.decimal, None
    wanted: dict[str, type[pl.DataType]] = dict.fromkeys(columns.values(), pl.String)
    if "value" in columns:
        decimal = decimal or decimal_mark(sample[columns["value"]])  # type: ignore[assignment]
        wanted[columns["value"]] = pl.String if decimal == "," else pl.Float32
    if "time" in columns:
        formats = time_formats(source.name, sample[columns["time"]], options.date_format)
    for role in ("user", "item", "time"):
        cells = sample[columns[role]] if role in columns else None
        if (
            cells is not None
            and cells.dtype == pl.String
            and cells.str.contains(r"^-?\d{1,18}$").all()
        ):
            wanted[cells.name] = pl.Int64
    floats = tuple(columns[r] for r in ("user", "item") if are_float_ids(sample[columns[r]]))
    return Layout(
        {r: columns[r] for r in ROLES if r in columns}, wanted, decimal, formats or [], floats
    )


def _find_columns(
    sample: pl.DataFrame, partitions: tuple[str, ...], options: ReadOptions
) -> dict[str, str]:
    """By the options, then by the usual names, then by position."""
    given = given_columns(options)
    absent = {
        r for r in ("value", "time") if given.get(r) == "none" and "none" not in sample.columns
    }
    found = {
        role: find_column(sample.columns, column, f"--{role}-col")
        for role, column in given.items()
        if role not in absent
    }
    if len(set(found.values())) < len(found):
        raise InputError("two of the column options name the same column")
    for role in ROLES[:4]:
        fits = named_for(role, [c for c in sample.columns if c not in found.values()])
        if role not in given and fits:
            if len(fits) > 1:
                raise InputError(
                    f"the {role} could be {' or '.join(fits)}; give --{role}-col", verbatim=fits
                )
            found[role] = fits[0]
    unnamed = sample.columns[:2] == by_position(2)
    if (
        unnamed
        and not given
        and sample.width > 3
        and sample.height > 9
        and _counts_rows(sample[:, 0])
    ):
        raise InputError("column 0 may only number the rows; give --user-col 0, or --user-col 1")
    free = [column for column in sample.columns if column not in (*found.values(), *partitions)]
    needed = [role for role in ("user", "item") if role not in found]
    if len(free) > len(needed):
        free = [
            c for c in free if not (is_index(c) or plain(c) in ("id", "index", "rowid"))
        ] or free
    if unnamed and "user" in found:
        free.sort(
            key=lambda column: sample.columns.index(column) < sample.columns.index(found["user"])
        )
    if len(free) < len(needed):
        raise InputError(
            f"a user and an item column are needed, and it has only: {', '.join(sample.columns)}; "
            "--sep names the separator, and --user-col and --item-col the columns",
            verbatim=sample.columns,
        )
    found |= {role: free.pop(0) for role in needed}
    last_id = max(sample.columns.index(found[role]) for role in ("user", "item"))
    rest = [sample[c] for c in free if sample.columns.index(c) > last_id and sample[c].count()]
    _add_by_position(found, rest, absent, unnamed, options)
    return found


def _add_by_position(
    found: dict[str, str],
    rest: list[pl.Series],
    absent: set[str],
    unnamed: bool,
    options: ReadOptions,
) -> None:
    """The value and the time, from the columns that follow the ids."""
    if not unnamed:
        rest = [c for c in rest if not role_of(c.name) and not plain(c.name).endswith("id")]
    if rest and "value" not in found:
        is_numeric = 2 * to_numbers(rest[0], options.decimal or ".").count() >= rest[0].count()
        # Text where a value belongs is more likely a mistake than a column to skip.
        if is_numeric or (unnamed and not _holds_times(rest[0], options)):
            column = rest.pop(0).name
            found |= {} if "value" in absent else {"value": column}
    if rest and "time" not in found and "time" not in absent:
        is_large = (to_numbers(rest[0], ".").fill_null(1e9) >= 1e7).all()
        if (unnamed or is_large) and _holds_times(rest[0], options):
            found["time"] = rest[0].name


def _holds_times(cells: pl.Series, options: ReadOptions) -> bool:
    return time_formats(f"column {cells.name}", cells, options.date_format) is not None


def _counts_rows(cells: pl.Series) -> bool:
    return cells.cast(pl.String).to_list() == by_position(len(cells))
