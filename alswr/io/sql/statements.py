"""Creating, filling and renaming tables, in each database's own way."""

import secrets
from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from alswr.io.sql.database import split_name
from alswr.parallel.partition import spans
from alswr.progress import task

MARK = "written_by_alswr"
ROW = "alswr_row"
_NO_REPLICA_IDENTITY = "55000"
_INSERT_ROWS = 1 << 17


def new_table(
    connection: sa.Connection,
    name: str,
    types: dict[str, Any],
    key: Sequence[str] = (),
    like: sa.Table | None = None,
) -> sa.Table:
    """An empty table in the schema of `name`. It has a temporary name unless it is the first.

    Some servers require a primary key, and replicas need a way to tell which row was deleted.
    """
    backend = connection.dialect.name
    schema, final = split_name(connection, name)
    # PostgreSQL replicates rows under the name that their table had at the time.
    is_first = backend == "postgresql" and not sa.inspect(connection).has_table(final, schema)
    label = final if is_first else f"alswr_{secrets.token_hex(6)}"
    parts: list[Any] = [
        sa.Column(column, kind, quote=True, autoincrement=False) for column, kind in types.items()
    ]
    if not connection.dialect.supports_comments:
        parts.append(sa.CheckConstraint("1", name=MARK))
    if backend == "mysql":
        parts.append(
            sa.PrimaryKeyConstraint(*key) if key else sa.Column(ROW, _Hidden(), primary_key=True)
        )
    table = sa.Table(label, sa.MetaData(), *parts, schema=schema, comment=MARK, quote=True)
    if like is None:
        table.create(connection)
    else:
        run(connection, "CREATE TABLE {} LIKE {}", table, like)
    return table


class _Hidden(sa.types.UserDefinedType[int]):
    """MySQL's row number, which `SELECT *` leaves out where the server can hide it."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "BIGINT AUTO_INCREMENT /*!80023 INVISIBLE */ /*M!100303 INVISIBLE */"


def empty(connection: sa.Connection, table: sa.Table) -> None:
    """Remove the rows in such a way that readers keep seeing them until the commit."""
    if connection.dialect.name != "postgresql":
        connection.execute(table.delete())
        return
    run(connection, "LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table)  # against other writers
    try:
        with connection.begin_nested():
            connection.execute(table.delete())
    except sa.exc.OperationalError as error:
        # A published table without a key refuses DELETE. Readers wait for a TRUNCATE.
        published = publications(connection, table)
        is_refused = getattr(error.orig, "sqlstate", None) == _NO_REPLICA_IDENTITY
        if not (is_refused and published and all(published.values())):
            raise
        run(connection, "TRUNCATE {}", table)


def publications(connection: sa.Connection, table: sa.Table) -> dict[str, bool]:
    """PostgreSQL's publications of the table, and whether each passes a TRUNCATE on."""
    if connection.dialect.name != "postgresql":
        return {}
    query = sa.text(
        "SELECT pubname, pubtruncate FROM pg_publication_tables JOIN pg_publication "
        "USING (pubname) WHERE to_regclass(format('%I.%I', schemaname, tablename)) "
        "= CAST(:name AS regclass)"
    )
    return dict(connection.execute(query, {"name": _name(connection, table)}).all())


def _name(connection: sa.Connection, table: sa.Table) -> str:
    return connection.dialect.identifier_preparer.format_table(table).replace("%%", "%")


def insert(connection: sa.Connection, table: sa.Table, rows: pl.LazyFrame, total: int) -> None:
    quote = connection.dialect.identifier_preparer
    spelled = {name.lower(): name for name in table.columns.keys()}  # noqa: SIM118
    names = [quote.quote_identifier(spelled[name.lower()]) for name in rows.collect_schema()]
    target = f"{quote.format_table(table)} ({', '.join(names)})"
    cursor: Any = connection.connection.cursor()
    with task("Writing", total) as advance:
        for start, stop in spans(total, _INSERT_ROWS):
            frame = rows.slice(start, stop - start).collect()
            if connection.dialect.name == "postgresql":
                with cursor.copy(
                    f"COPY {target.replace('%%', '%')} FROM STDIN (FORMAT csv)"
                ) as copy:
                    copy.write(frame.write_csv(include_header=False, quote_style="non_numeric"))
            else:
                slots = ", ".join(
                    ["?" if connection.dialect.name == "sqlite" else "%s"] * len(names)
                )
                cursor.executemany(f"INSERT INTO {target} VALUES ({slots})", frame.rows())
            advance(stop - start)


def take_over(
    connection: sa.Connection,
    new: sa.Table,
    old: sa.Table | None,
    name: str,
    key: Sequence[str],
    has_indexes: bool,
) -> None:
    """Give `new` the name, and the grants and indexes of `old` that still apply."""
    final = sa.Table(name, sa.MetaData(), schema=new.schema, quote=True)
    indexes = [] if has_indexes else _indexes(new, old, key, connection.dialect.name)
    if connection.dialect.name == "mysql":
        for index in indexes:
            index.create(connection)
        # Its grants go by the name, and one RENAME is one step.
        aside = sa.Table(f"{new.name}_old", sa.MetaData(), schema=new.schema)
        moves = [new, final] if old is None else [old, aside, new, final]
        run(connection, "RENAME TABLE " + ", ".join(["{} TO {}"] * (len(moves) // 2)), *moves)
        aside.drop(connection, checkfirst=True)
        return
    if old is not None:
        if connection.dialect.name == "postgresql":
            _copy_grants(connection, old, new)
        old.drop(connection)
    for index in indexes:
        index.create(connection)
    if new.name != name:
        bare = sa.Table(name, sa.MetaData(), quote=True)
        run(connection, "ALTER TABLE {} RENAME TO {}", new, bare)
    if connection.dialect.name == "postgresql":  # where a key is quickest to build last
        columns = ", ".join(map(connection.dialect.identifier_preparer.quote_identifier, key))
        change = f"ADD PRIMARY KEY ({columns})" if key else "REPLICA IDENTITY FULL"
        run(connection, "ALTER TABLE {} " + change.replace("{", "{{").replace("}", "}}"), final)


def _indexes(
    new: sa.Table, old: sa.Table | None, key: Sequence[str], backend: str
) -> list[sa.Index]:
    """Those of `old` whose columns remain. If there are none, the first column gets one."""
    kept = {}
    if old is not None:
        kept = {str(i.name): (i.columns.keys(), bool(i.unique)) for i in old.indexes}
        if not is_ours(old) and old.primary_key.columns.keys() != list(key):
            kept[f"alswr_{secrets.token_hex(6)}_key"] = old.primary_key.columns.keys(), True
    indexes = [
        sa.Index(label, *(new.columns[column] for column in columns), unique=unique)
        for label, (columns, unique) in kept.items()
        if columns and set(columns) <= set(new.columns.keys())
    ]
    first = new.columns[0]
    if indexes or (key and backend != "sqlite") or isinstance(first.type, mysql.LONGTEXT):
        return indexes
    return [sa.Index(f"alswr_{secrets.token_hex(6)}_index", first)]


def is_ours(table: sa.Table) -> bool:
    return table.comment == MARK or any(rule.name == MARK for rule in table.constraints)


def _copy_grants(connection: sa.Connection, old: sa.Table, new: sa.Table) -> None:
    grants = sa.text(
        "SELECT format('GRANT %s ON %s TO %s', privilege_type, CAST(:new AS regclass), "
        "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END) "
        "|| CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END "
        "FROM pg_class, aclexplode(relacl) WHERE oid = CAST(:old AS regclass)"
    )
    names = {"old": _name(connection, old), "new": _name(connection, new)}
    for grant in connection.scalars(grants, names).all():
        connection.exec_driver_sql(grant, execution_options={"no_parameters": True})


def run(connection: sa.Connection, template: str, *tables: sa.Table) -> None:
    names = map(connection.dialect.identifier_preparer.format_table, tables)
    connection.exec_driver_sql(template.format(*names))
