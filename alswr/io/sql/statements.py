"""Creating, filling and renaming tables, in each database's own way."""

import secrets
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from alswr.io.sql.database import split_name
from alswr.parallel.partition import spans
from alswr.progress import task

MARK = "written_by_alswr"
_INSERT_ROWS = 1 << 17


def new_table(
    connection: sa.Connection, name: str, types: dict[str, Any], like: sa.Table | None = None
) -> sa.Table:
    """An empty table under a temporary name, in the schema of `name`."""
    schema = split_name(connection, name)[0]
    columns = [sa.Column(column, kind, quote=True) for column, kind in types.items()]
    marks = [] if connection.dialect.supports_comments else [sa.CheckConstraint("1", name=MARK)]
    temporary = f"alswr_{secrets.token_hex(6)}"
    table = sa.Table(temporary, sa.MetaData(), *columns, *marks, schema=schema, comment=MARK)
    if like is None:
        table.create(connection)
    else:
        run(connection, "CREATE TABLE {} LIKE {}", table, like)
    return table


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
    connection: sa.Connection, new: sa.Table, old: sa.Table | None, name: str, has_indexes: bool
) -> None:
    """Give `new` the name, and the grants and indexes of `old` that still apply."""
    final = sa.Table(name, sa.MetaData(), schema=new.schema, quote=True)
    indexes = [] if has_indexes else _indexes(new, old)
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
    run(connection, "ALTER TABLE {} RENAME TO {}", new, sa.Table(name, sa.MetaData(), quote=True))


def _indexes(new: sa.Table, old: sa.Table | None) -> list[sa.Index]:
    """Those of `old` whose columns remain. A new table gets one on its first column."""
    if old is None:
        first = new.columns[0]
        is_long = isinstance(first.type, mysql.LONGTEXT)
        return [] if is_long else [sa.Index(f"{new.name}_index", first)]
    kept = {str(index.name): (index.columns.keys(), bool(index.unique)) for index in old.indexes}
    kept[f"{new.name}_key"] = old.primary_key.columns.keys(), True
    return [
        sa.Index(label, *(new.columns[column] for column in columns), unique=unique)
        for label, (columns, unique) in kept.items()
        if columns and set(columns) <= set(new.columns.keys())
    ]


def _copy_grants(connection: sa.Connection, old: sa.Table, new: sa.Table) -> None:
    grants = sa.text(
        "SELECT format('GRANT %s ON %s TO %s', privilege_type, CAST(:new AS regclass), "
        "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END) "
        "|| CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END "
        "FROM pg_class, aclexplode(relacl) WHERE oid = CAST(:old AS regclass)"
    )
    name = connection.dialect.identifier_preparer.format_table
    names = {"old": name(old).replace("%%", "%"), "new": name(new).replace("%%", "%")}
    for grant in connection.scalars(grants, names).all():
        connection.exec_driver_sql(grant, execution_options={"no_parameters": True})


def run(connection: sa.Connection, template: str, *tables: sa.Table) -> None:
    names = map(connection.dialect.identifier_preparer.format_table, tables)
    connection.exec_driver_sql(template.format(*names))
