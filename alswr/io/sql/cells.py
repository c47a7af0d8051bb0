"""What a database sends, as typed columns.

Servers' values are taken as text and parsed by Polars. That is quicker than the drivers' own
conversions, which also refuse legal values such as the date `infinity`.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from alswr.data.lookup import binary_ids

_POSTGRESQL = {
    "boolean": ("bool",),
    "integer": ("int2", "int4", "int8"),
    "float": ("float4", "float8"),
    "decimal": ("numeric",),
    "date": ("date",),
    "datetime": ("timestamp",),
    "instant": ("timestamptz",),
    "hex": ("bytea",),
}
_MYSQL = {
    "bits": ("BIT",),
    "integer": ("TINY", "SHORT", "INT24", "LONG", "LONGLONG", "YEAR"),
    "float": ("FLOAT", "DOUBLE"),
    "decimal": ("NEWDECIMAL",),
    "date": ("DATE",),
    "datetime": ("DATETIME",),
    "instant": ("TIMESTAMP",),
}
_LISTS = {"integer": "integers", "float": "floats", "decimal": "floats"}
_FLOAT_DIGITS = 15


def text_cursor(connection: sa.Connection) -> Any:
    """A cursor that streams its rows, with a server's values unconverted."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "mysql":
        from pymysql.cursors import SSCursor

        driver.decoders = {}
        return driver.cursor(SSCursor)
    if connection.dialect.name == "postgresql":
        from psycopg.types.string import TextLoader

        cursor = driver.cursor("alswr")
        for known in cursor.adapters.types:
            cursor.adapters.register_loader(known.oid, TextLoader)
        return cursor
    return driver.cursor()


def column_kinds(connection: sa.Connection, cursor: Any) -> list[str]:
    """How to parse each column of the cursor's result."""
    if connection.dialect.name == "mysql":
        from pymysql.constants import FIELD_TYPE

        kinds = {getattr(FIELD_TYPE, name): kind for kind in _MYSQL for name in _MYSQL[kind]}
    elif connection.dialect.name == "postgresql":
        types = cursor.adapters.types
        plain = {types[name]: kind for kind in _POSTGRESQL for name in _POSTGRESQL[kind]}
        kinds = {known.array_oid: _LISTS.get(plain.get(known, ""), "texts") for known in types}
        kinds |= {known.oid: kind for known, kind in plain.items()}
    else:
        return ["any"] * len(cursor.description)

    def kind(code: int, precision: int | None, scale: int | None) -> str:
        found = kinds.get(code, "text")
        if found == "decimal" and scale and (precision or 0) <= _FLOAT_DIGITS:
            return "float"
        return "boolean" if found == "bits" and precision == 1 else found

    return [kind(column[1], column[4], column[5]) for column in cursor.description]


def gathered(name: str, cells: Sequence[Any]) -> pl.Series:
    """Python's values as a column. An SQLite column may mix types, and then becomes text."""
    # Left to itself, Polars would round a large integer that follows a float.
    if len(set(map(type, cells)) - {type(None)}) < 2:
        series = pl.Series(name, cells, strict=False)
        if series.dtype != pl.Object and series.null_count() == cells.count(None):
            return series
    whole = (int(cell) if type(cell) is float and cell.is_integer() else cell for cell in cells)
    return pl.Series(name, [None if cell is None else str(cell) for cell in whole], pl.String)


def parsed(cells: pl.Series, kind: str) -> pl.Series:
    """Empty text is null, as in files. So are dates that no calendar has, such as 0000-00-00."""
    if cells.dtype == pl.Binary:
        if kind not in ("bits", "boolean"):
            return binary_ids(cells).alias(cells.name)
        cells = cells.bin.encode("hex")
    if kind in ("integers", "floats", "texts"):
        inner = {"integers": pl.Int64, "floats": pl.Float64, "texts": pl.String}[kind]
        is_flat = cells.dtype in (pl.Null, pl.List(pl.Null), pl.List(pl.String))
        return cells.cast(pl.List(inner)) if is_flat else cells
    if kind == "any":
        return cells
    text = cells.cast(pl.String)
    if kind in ("integer", "float"):
        numbers = text.cast(pl.Int64 if kind == "integer" else pl.Float64, strict=False)
        if not numbers.has_nulls() or numbers.count() == (text != "").sum():
            return numbers
    text = text.replace("", None)
    match kind:
        case "integer" | "decimal":  # MySQL's BIGINT UNSIGNED may outgrow Int64
            return _decimals(text)
        case "boolean":
            return text.is_in(["t", "true", "01"])
        case "bits":
            return text.str.to_integer(base=16, dtype=pl.UInt64)
        case "hex":
            return binary_ids(text.str.strip_prefix("\\x").str.decode("hex")).alias(text.name)
        case "date":
            return _real_days(text).str.to_date("%Y-%m-%d", strict=False)
        case "datetime":
            return _real_days(text).str.to_datetime("%F %T%.f", time_unit="us", strict=False)
        case "instant":  # PostgreSQL gives the offset, and MySQL's connection is in UTC
            form = "%F %T%.f%#z" if text.str.contains(r":\d\d[.\d]*[-+]").any() else "%F %T%.f"
            return _real_days(text).str.to_datetime(
                form, time_unit="us", time_zone="UTC", strict=False
            )
    return text


def _real_days(text: pl.Series) -> pl.Series:
    return text.set(text.str.starts_with("0000").fill_null(False), None)


def _decimals(text: pl.Series) -> pl.Series:
    """Whole numbers may be ids, so they keep every digit."""
    whole = text.str.replace(r"\.0*$", "")
    if not whole.str.contains(r"^-?\d+$").all():
        return text.cast(pl.Float64, strict=False)
    exact = whole.cast(pl.Decimal(38, 0), strict=False)
    return exact if exact.count() == whole.count() else whole
