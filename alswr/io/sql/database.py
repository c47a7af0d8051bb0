"""A database URL, and connections to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from alswr.errors import InputError, import_extra
from alswr.io.places import explained, scheme, shown
from alswr.io.sql.settings import connection_settings

_BACKENDS = {"mariadb": "mysql", "postgres": "postgresql"}
_DRIVERS = {"mysql": "pymysql", "postgresql": "psycopg", "sqlite": "sqlite3"}


class Database:
    def __init__(self, place: str) -> None:
        self.place, self.name = place, shown(place)
        self.backend = _BACKENDS.get(kind := scheme(place) or "", kind)
        try:
            self.url = sa.make_url(place).set(drivername=self.backend)
        except sa.exc.ArgumentError, ValueError:
            raise InputError(
                f"{self.name} is not like mysql://user@host:3306/database", file=self.name
            ) from None
        if "@" in (self.url.host or ""):
            raise InputError(f"{self.name}: write an @ in the password as %40", file=self.name)
        if self.backend == "sqlite":
            self.url = sa.URL.create("sqlite", database=str(_sqlite_file(self.url)))
        self._engine: sa.Engine | None = None

    @contextmanager
    def transaction(self, verb: str) -> Iterator[sa.Connection]:
        """Commits if the block ends well. Unless `verb` is "write", nothing can be changed."""
        driver = _DRIVERS[self.backend]
        import_extra(driver, "sql")
        with explained(verb, self.place):
            if self.backend == "sqlite" and verb != "write":
                Path(self.url.database or "").stat()  # connecting would create it
            if self._engine is None:
                url, settings = connection_settings(self.url)
                self._engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=settings)
            with self._engine.begin() as connection:
                for statement in _OPENING[self.backend, verb == "write"]:
                    connection.exec_driver_sql(statement)
                yield connection


_OPENING = {
    ("sqlite", False): ["PRAGMA query_only = ON", "BEGIN"],
    ("sqlite", True): ["BEGIN IMMEDIATE"],
    # LOCAL, as a pooler hands the session on to others.
    ("postgresql", False): [
        "SET TRANSACTION READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL bytea_output = hex; "
        "SET LOCAL extra_float_digits = 3; SET LOCAL cursor_tuple_fraction = 1"
    ],
    ("postgresql", True): ["SET LOCAL TimeZone = UTC"],
    # A TIMESTAMP comes in the connection's zone.
    # A reader that waits for the other ranks must not be hung up on.
    ("mysql", False): [
        "SET time_zone = '+00:00', net_write_timeout = 3600, group_concat_max_len = 250000000, "
        "sql_select_limit = 18446744073709551615",
        "SET SESSION TRANSACTION READ ONLY",
        "BEGIN",
    ],
    # Without a strict mode, an id that is too long would be cut short.
    ("mysql", True): [
        "SET time_zone = '+00:00', sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')"
    ],
}


def find_table(connection: sa.Connection, name: str) -> sa.Table | None:
    """The table or view, which may be written schema.table."""
    inspector = sa.inspect(connection)
    for schema, table in dict.fromkeys([(None, name), split_name(connection, name)]):
        if inspector.has_table(table, schema):
            settings: dict[str, Any] = {"autoload_with": connection, "resolve_fks": False}
            return sa.Table(table, sa.MetaData(), schema=schema, quote=True, **settings)
    return None


def split_name(connection: sa.Connection, name: str) -> tuple[str | None, str]:
    schema, dot, table = name.partition(".")
    is_qualified = dot and schema in sa.inspect(connection).get_schema_names()
    return (schema, table) if is_qualified else (None, name)


def _sqlite_file(url: sa.URL) -> Path:
    """sqlite:///a/b.db is relative for SQLAlchemy, and absolute for some other tools."""
    path = Path(url.host or "", url.database or "").expanduser()
    if not path.name:
        raise InputError("an SQLite URL names a file, as in sqlite:///shop.db")
    rooted = "/" / path
    return (rooted if not path.parent.exists() and rooted.parent.exists() else path).resolve()
