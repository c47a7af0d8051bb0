"""Replaces a table's rows in one step, so that its readers see the old ones or the new."""

import re
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from alswr.errors import InputError
from alswr.io.columns.names import named_for
from alswr.io.encoders import flattened, write_parquet
from alswr.io.options import ReadOptions, WriteOptions
from alswr.io.places import explained, is_database
from alswr.io.sql.database import Database, find_table, split_name
from alswr.io.sql.statements import empty, insert, is_ours, new_table, publications, take_over
from alswr.progress import log

_KEY_LETTERS = 255


class TableWriter:
    """Runs on one rank. Making it checks that the table may be written."""

    def __init__(self, url: str, options: WriteOptions, inputs: Iterable[object]) -> None:
        self.database, self.may_replace = Database(url), options.replace
        if not options.out_table:
            raise InputError(
                f"{self.database.name} is a database; give --out-table", file=self.database.name
            )
        if len(options.out_table.rpartition(".")[2].encode()) > 63:
            raise InputError("--out-table is longer than the limit of 63 bytes")
        self.table = options.out_table
        self.name = f"table {self.table} of {self.database.name}"
        self._check_not_input(list(inputs))
        with self.database.transaction("write") as connection:
            if self._existing(connection) is None:
                probe = new_table(connection, self.table, {"a": sa.Integer()})
                probe.drop(connection)

    def save(self, frames: Iterable[pl.DataFrame]) -> None:
        # The rows wait on disk, so that no transaction stays open while they are computed.
        with tempfile.TemporaryDirectory(prefix="alswr-") as folder:
            with explained("write to", folder):
                write_parquet(map(flattened, frames), path := Path(folder, "rows.parquet"))
            zoned = pl.selectors.datetime(time_zone="*")
            in_utc = zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            rows = pl.scan_parquet(path, glob=False).with_columns(in_utc)
            total = rows.select(pl.len()).collect().item()
            if not total:
                raise InputError(f"the result is empty, so {self.name} stays as it is")
            with self.database.transaction("write") as connection:
                self._replace(connection, rows, total)
        log.info(f"Wrote {total:,} rows to {self.name}")

    def _replace(self, connection: sa.Connection, rows: pl.LazyFrame, total: int) -> None:
        old, types = self._existing(connection), _column_types(connection, rows)
        fits = old is not None and _fits(old, types) and _keeps_its_key(old, rows)
        if old is not None and fits and _has_transactions(old):
            empty(connection, old)
            insert(connection, old, rows, total)
            return
        if old is not None and not fits and _holds_ratings(old, types):
            raise InputError(
                f"{self.name} looks like input data; drop it yourself to reuse its name"
            )
        if old is not None and (published := publications(connection, old)):
            raise InputError(
                f"{self.name} is in the publication {next(iter(published))}, and the result needs "
                f"other columns or another key. Alter it here and on the subscribers, to hold: "
                + ", ".join(types)
            )
        key = [next(iter(types)), "rank"]
        key = key if _is_key(rows, key) else []
        new = new_table(connection, self.table, types, key, like=old if fits else None)
        try:
            insert(connection, new, rows, total)
            take_over(connection, new, old, split_name(connection, self.table)[1], key, fits)
        except BaseException:
            if connection.dialect.name == "mysql":  # whose CREATE is not rolled back
                new.drop(connection, checkfirst=True)
            raise
        if old is not None and not fits:
            log.info(f"The columns of {self.name} are now: {', '.join(types)}")

    def _existing(self, connection: sa.Connection) -> sa.Table | None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sa.exc.SAWarning)  # of types that are not used
            table = find_table(connection, self.table)
        if table is not None:
            if table.name in sa.inspect(connection).get_view_names(table.schema):
                raise InputError(f"{self.name} is a view; give --out-table another name")
            if not self.may_replace and not is_ours(table):
                raise InputError(f"{self.name} was not made by alswr; --replace replaces its rows")
        return table

    def _check_not_input(self, inputs: list[object]) -> None:
        """One server has many addresses, so the database's and the table's names decide."""
        others = [Database(str(place)) for place in inputs if is_database(place)]
        mine = self.database.backend, self.database.url.database
        if any((other.backend, other.url.database) == mine for other in others):
            word = rf"(?<!\w){re.escape(self.table.rpartition('.')[2])}(?!\w)"
            for read in inputs:
                if isinstance(read, ReadOptions) and re.search(
                    word, read.table or read.query or "", re.I
                ):
                    raise InputError(f"the output {self.name} would overwrite the input")


def _is_key(rows: pl.LazyFrame, columns: list[str]) -> bool:
    """Whether the columns tell the rows apart, and are short enough to be indexed."""
    schema = rows.collect_schema()
    if len(set(columns) & set(schema)) < len(columns):
        return False
    checks = [pl.struct(columns).n_unique() == pl.len()]
    for name in columns:
        checks.append(~pl.col(name).has_nulls())
        if schema[name] == pl.String:
            checks.append(pl.col(name).str.len_chars().max() <= _KEY_LETTERS)
    return bool(rows.select(pl.all_horizontal(checks)).collect().item())


def _keeps_its_key(table: sa.Table, rows: pl.LazyFrame) -> bool:
    """The key that alswr chose for one result need not suit the next."""
    key = table.primary_key.columns.keys()
    return not is_ours(table) or key[1:] != ["rank"] or _is_key(rows, key)


def _has_transactions(table: sa.Table) -> bool:
    return table.kwargs.get("mysql_engine", "InnoDB") == "InnoDB"


def _holds_ratings(table: sa.Table, types: dict[str, Any]) -> bool:
    """Whether it is the application's record of events, which a result must not replace."""
    names = table.columns.keys()
    is_log = named_for("user", names) and named_for("item", names)
    is_result = {"rank", "score", "prediction"} & set(types) & {name.lower() for name in names}
    return bool(is_log and not is_result) and not is_ours(table)


def _column_types(connection: sa.Connection, rows: pl.LazyFrame) -> dict[str, Any]:
    longest = rows.select(pl.col(pl.String).str.len_chars().max().fill_null(0)).collect()

    def column_type(name: str, kind: pl.DataType) -> Any:
        if kind == pl.Boolean:
            return sa.Boolean()
        if kind.is_numeric():
            return sa.BigInteger() if kind.is_integer() else sa.Double()
        if kind in (pl.Date, pl.Datetime):
            exact_time = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
            return sa.Date() if kind == pl.Date else exact_time
        if connection.dialect.name != "mysql":
            return sa.Text()
        # MySQL indexes no TEXT, and by default takes the ids "a" and "A" for one.
        exact = {"charset": "utf8mb4", "collation": "utf8mb4_bin"}
        is_long = name in longest.columns and longest[0, name] > _KEY_LETTERS
        return mysql.LONGTEXT(**exact) if is_long else mysql.VARCHAR(_KEY_LETTERS, **exact)

    return {name: column_type(name, kind) for name, kind in rows.collect_schema().items()}


def _fits(table: sa.Table, types: dict[str, Any]) -> bool:
    """Whether the table can keep its columns. In another's table the types are not checked."""
    columns = {column.name.lower(): column.type for column in table.columns}
    if not {name.lower() for name in types} <= set(columns):
        return False
    if not is_ours(table):
        return True
    texts = {name.lower(): kind for name, kind in types.items() if isinstance(kind, sa.String)}
    return all(
        isinstance(old := columns[name], sa.String) and (old.length is None or kind.length)
        for name, kind in texts.items()
    )
