"""Rows as frames: any statement through a cursor, and a server's range of rows in one piece."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlalchemy as sa

from alswr.errors import InputError
from alswr.io.source import SAMPLE_ROWS
from alswr.io.sql.cells import column_kinds, gathered, parsed, text_cursor
from alswr.io.sql.database import Database

_FETCH_ROWS = 1 << 17
_BETWEEN = "\x1f"
_JOINED = {
    "postgresql": f"string_agg(COALESCE(CAST({{}} AS text), ''), '{_BETWEEN}')",
    "mysql": f"GROUP_CONCAT(COALESCE(CAST({{}} AS CHAR), '') SEPARATOR '{_BETWEEN}')",
}
_SCALARS = (sa.Integer, sa.Float, sa.Numeric, sa.String, sa.Boolean, sa.Date, sa.DateTime, sa.Uuid)
_BYTES = (sa.BINARY, sa.VARBINARY, sa.LargeBinary)
_TOO_LARGE = "54000"


@dataclass(frozen=True)
class Column:
    quoted: str
    is_scalar: bool
    """Whether a cast to text gives what a cursor would."""
    is_binary: bool

    @classmethod
    def of(cls, quoted: str, kind: object) -> Column:
        return cls(quoted, isinstance(kind, _SCALARS + _BYTES), isinstance(kind, _BYTES))


def fetch(database: Database, statement: str) -> Iterator[pl.DataFrame]:
    """The first rows, even if there are none, and then the rest in bounded runs."""
    with database.transaction("read") as connection:
        cursor = text_cursor(connection)
        try:
            cursor.execute(statement)
            if not cursor.description:
                raise InputError("--query gives no rows; it must be one SELECT")
            names = [column[0] for column in cursor.description]
            if len(set(names)) < len(names):
                raise InputError("two columns of the query have one name; rename one with AS")
            kinds = column_kinds(connection, cursor)
            yield _frame(cursor.fetchmany(SAMPLE_ROWS), names, kinds)
            while rows := cursor.fetchmany(_FETCH_ROWS):
                yield _frame(rows, names, kinds)
        finally:
            cursor.close()


def fetch_range(database: Database, columns: dict[str, Column], tail: str) -> pl.DataFrame:
    """`tail` is all that follows the columns of a SELECT."""
    chosen = (f"{column.quoted} AS {column.quoted}" for column in columns.values())
    statement = f"SELECT {', '.join(chosen)} {tail}"
    if database.backend in _JOINED and all(column.is_scalar for column in columns.values()):
        with database.transaction("read") as connection:
            if (frame := _joined(connection, statement, columns)) is not None:
                return frame
    return pl.concat(fetch(database, statement), how="vertical_relaxed")


def _joined(connection: sa.Connection, rows: str, columns: dict[str, Column]) -> Any:
    """The server sends each column as one text, so that Python touches no row.

    None if a text would be too long for the server, or if a cell holds the separator.
    """
    backend = connection.dialect.name
    with text_cursor(connection) as cursor:
        cursor.execute(f"{rows} LIMIT 0")
        kinds = column_kinds(connection, cursor)
    cells = [column.quoted for column in columns.values()]
    for at, column in enumerate(columns.values()):
        if backend == "mysql" and column.is_binary:
            cells[at], kinds[at] = f"HEX({column.quoted})", "hex"
    texts = ", ".join(map(_JOINED[backend].format, cells))
    cursor = connection.connection.cursor()
    try:
        # Without a LIMIT, MySQL may ignore the order of a subquery.
        cursor.execute(f"SELECT COUNT(*), {texts} FROM ({rows} LIMIT {2**62}) AS part")
    except Exception as error:
        if getattr(error, "sqlstate", None) == _TOO_LARGE:
            return None
        raise
    count, *joined = cursor.fetchall()[0]
    found = [
        pl.Series(name, [text], pl.String).str.split(_BETWEEN)[0].alias(name)
        if int(count) and text is not None
        else pl.Series(name, [], pl.String)
        for name, text in zip(columns, joined, strict=True)
    ]
    was_cut = getattr(cursor, "warning_count", 0)
    if was_cut or any(len(column) != int(count) for column in found):
        return None
    return pl.DataFrame(map(parsed, found, kinds))


def _frame(rows: Sequence[Sequence[Any]], names: list[str], kinds: list[str]) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pl.DataFrame(map(parsed, map(gathered, names, columns), kinds))
