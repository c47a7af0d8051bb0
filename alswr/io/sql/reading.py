"""A table or a query as a source.

The ranks share a table by ranges of an indexed key. Anything else runs once, on the root.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, pairwise
from typing import Any

import polars as pl
import sqlalchemy as sa

from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.source import SAMPLE_ROWS, Location, Piece, Rows, Source, Wanted, numbered_rows
from alswr.io.sql.database import Database, find_table
from alswr.io.sql.fetching import Column, fetch, fetch_range
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group

RANGE_ROWS = 1 << 18


@dataclass(frozen=True)
class _Ranges:
    """The SQL text of each range of a key: all that follows the columns of a SELECT."""

    key: str
    columns: dict[str, Column]
    tails: list[str]


def open_database(group: Group, url: str, options: ReadOptions) -> Source:
    """Collective. The table or the query that the options name, as a source."""
    database = Database(url)
    if options.table is None and options.query is None:
        raise InputError(
            f"{database.name} is a database; give --table or --query if it is a main input. "
            "Tables of items, users or pairs to allow or deny must be files or frames",
            file=database.name,
        )
    name = f"{f'table {options.table}' if options.table else 'the query'} of {database.name}"
    file = database.name
    stream: Iterator[pl.DataFrame] = iter(())
    sample, ranges = pl.DataFrame(), None
    with group.agreed():
        if group.is_root:
            statement, ranges = options.query, None
            if statement is None:
                statement, ranges = _plan(database, options.table or "", group.size)
            stream = fetch(database, statement)
            sample = next(stream)
            if ranges:
                list(stream)
    sample, ranges = group.broadcast((sample, ranges))
    if ranges is None:
        dealt = partial(_dealt, group, name, file, chain([sample], stream))
        return Source(
            name, "through one connection", sample, lambda wanted: dealt(), file=file, is_typed=True
        )

    def load(tail: str, wanted: Wanted) -> Rows:
        chosen = {column: ranges.columns[column] for column in [*wanted, ranges.key]}
        frame = fetch_range(database, chosen, tail)
        where = f"{name}, where {ranges.key} is"
        return Rows(frame, lambda row: Location(f"{where} {frame[row, ranges.key]}", file))

    def pieces(wanted: Wanted) -> Iterator[Piece]:
        mine = list(enumerate(ranges.tails))[group.rank :: group.size]
        return (Piece((number,), partial(load, tail, wanted)) for number, tail in mine)

    return Source(name, f"in ranges of {ranges.key}", sample, pieces, file=file, is_typed=True)


def _plan(database: Database, name: str, ranks: int) -> tuple[str, _Ranges | None]:
    """The statement that gives the first rows or, if there is no key, all of them."""
    with database.transaction("read") as connection, warnings.catch_warnings():
        warnings.simplefilter("ignore", sa.exc.SAWarning)  # of types and indexes that are not used
        table = find_table(connection, name)
        if table is None:
            known = ", ".join(sa.inspect(connection).get_table_names()[:20]) or "none"
            raise InputError(
                f"{database.name} has no table {name}; its tables are: {known}", file=database.name
            )

        def sql(part: sa.ClauseElement) -> str:
            compiled = part.compile(connection, compile_kwargs={"literal_binds": True})
            # These drivers take % for a parameter, but the text is run without any.
            return (
                str(compiled) if database.backend == "sqlite" else str(compiled).replace("%%", "%")
            )

        source = sql(sa.select(sa.literal_column("1")).select_from(table)).removeprefix("SELECT 1")
        everything = f"SELECT * {source}"
        key = _key(connection, table)
        if key is None:
            return everything, None
        order = "ORDER BY " + ", ".join(map(sql, list(table.primary_key) or [key]))
        conditions = _conditions(connection, table, key, ranks)
        tails = [f"{source} WHERE {sql(condition)} {order}" for condition in conditions]
        columns = {
            column.name: Column.of(sql(sa.column(sa.quoted_name(column.name, True))), column.type)
            for column in [*table.columns, key]
        }
        return f"{everything} {order} LIMIT {SAMPLE_ROWS}", _Ranges(key.name, columns, tails)


def _key(connection: sa.Connection, table: sa.Table) -> Any:
    """The first column of the primary key, or else of an index, if ranges of it can be written."""
    indexes = sorted(table.indexes, key=lambda index: str(index.name))
    sorted_by = [table.primary_key.columns, *(index.columns for index in indexes)]
    firsts = [next(iter(columns), None) for columns in sorted_by]
    if connection.dialect.name == "sqlite":
        is_table = table.name in sa.inspect(connection).get_table_names()
        if is_table and not table.primary_key and "rowid" not in table.columns:
            return sa.column("rowid", sa.Integer)
        firsts = [
            column for column in firsts[:1] if isinstance(getattr(column, "type", 0), sa.Integer)
        ]
    usable = (sa.Integer, sa.String, sa.Uuid)
    keys = [column for column in firsts if column is not None and isinstance(column.type, usable)]
    return next((key for key in keys if not isinstance(key.type, sa.Enum)), None)


def _conditions(connection: sa.Connection, table: sa.Table, key: Any, ranks: int) -> list[Any]:
    """Ranges of about equal rows, however the key's values are spread."""
    total = connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
    step = max(1, min(RANGE_ROWS, -(-total // ranks)))
    walk = sa.select(key).select_from(table).order_by(key).offset(step - 1).limit(1)
    cuts: list[Any] = []
    above = key.is_not(None)
    while (cut := connection.scalar(walk.where(above))) is not None:
        cuts.append(cut)
        above = key > cut
    first = [key <= cut for cut in cuts[:1]]
    between = [(key > low) & (key <= high) for low, high in pairwise(cuts)]
    return [*first, *between, above, *([key.is_(None)] if getattr(key, "nullable", 0) else [])]


def _dealt(
    group: Group, name: str, file: str, frames: Iterator[pl.DataFrame]
) -> Iterator[Piece | None]:
    start = 0
    for number in count():
        with group.agreed():
            frame = next(frames, None) if group.is_root else None
        height = group.broadcast(0 if frame is None else frame.height)
        if not height:
            return
        outgoing = [frame if rank == number % group.size else None for rank in range(group.size)]
        mine, place = exchange_frames(group, outgoing), numbered_rows(name, start + 1, file)
        yield Piece((number,), partial(Rows, mine[0], place)) if mine else None
        start += height
