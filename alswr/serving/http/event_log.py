"""The SQLite file of events. All workers read and write it, and the next training run reads it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alswr.data.batch import TICKS_PER_SECOND
from alswr.data.lookup import id_series
from alswr.errors import InputError
from alswr.inputs import Place
from alswr.ranking.later_events import LaterEvents
from alswr.serving.http.requests import typed_ids

LATEST_EVENTS = 1000
"""How many of one user's posted events a list looks at."""
_PATIENCE_SECONDS = 10
_COLUMNS = {"user": "TEXT", "item": "TEXT", "value": "REAL", "time": "REAL", "action": "TEXT"}
_COLUMNS |= {"received": "REAL"}
_INSERT = f"INSERT INTO events ({', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?)"
_LATEST = f"""
    SELECT asked.key, CAST(own.item AS TEXT), own.value, own.time, own.action, own.received
    FROM json_each(?) AS asked CROSS JOIN events AS own ON own.rowid IN (
        SELECT rowid FROM events WHERE user = asked.value AND received IS NOT NULL
        ORDER BY rowid DESC LIMIT {LATEST_EVENTS})
    ORDER BY asked.key, own.rowid"""


class Row(NamedTuple):
    """Times are in seconds since 1970."""

    user: str
    item: str
    value: float
    time: float
    action: str
    received: float | None
    """When it was posted. The rows of --past have no such time, and no list looks at them."""


class EventLog:
    """One connection, for one thread at a time."""

    def __init__(self, path: Place) -> None:
        place = Path(path).absolute()  # so that :memory: is a file too
        self._connection = sqlite3.connect(
            place, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._connection.execute("PRAGMA synchronous = FULL")
        self._connection.execute("PRAGMA fullfsync = ON")

    @classmethod
    @contextmanager
    def created(cls, path: Place) -> Iterator[EventLog]:
        """With its table, and with any failure as an error that names the file."""
        if "://" in str(path):
            raise InputError("--events must be the path of a file, not a URL")
        log = None
        try:
            log = cls(path)
            log._create()
            yield log
        except sqlite3.Error as error:
            raise InputError(f"cannot keep events in {path}: {error}", file=str(path)) from None
        finally:
            if log is not None:
                log.close()

    def append(self, rows: Iterable[Sequence[Any]]) -> None:
        """All of them are on disk when it returns, and none if it raises."""
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            self._connection.executemany(_INSERT, rows)

    def is_empty(self) -> bool:
        return not self._connection.execute("SELECT 1 FROM events LIMIT 1").fetchall()

    def latest(self, users: Sequence[str], written: float) -> LaterEvents | None:
        """These users' posted events, for a model that was `written` at that time."""
        if not (rows := self._connection.execute(_LATEST, [json.dumps(users)]).fetchall()):
            return None
        owners, items, values, times, actions, received = zip(*rows, strict=True)
        return LaterEvents(
            np.array(owners),
            id_series(typed_ids(list(items))),
            np.array(values, np.float32),
            (np.array(times) * TICKS_PER_SECOND).round().astype(np.int64),
            np.array(actions, object),
            np.array(received) <= written,
        )

    def close(self) -> None:
        self._connection.close()

    def _create(self) -> None:
        run = self._connection.execute
        columns = {row[1].lower() for row in run("PRAGMA table_info(events)")}
        if columns and (
            missing := [name for name in _COLUMNS if name not in {*columns, "received"}]
        ):
            raise sqlite3.DatabaseError(f"its table events has no column {missing[0]}")
        run("PRAGMA journal_mode = WAL")  # so that neither lists nor training hold up events
        if columns and "received" not in columns:
            run("ALTER TABLE events ADD COLUMN received REAL")
        run(f"CREATE TABLE IF NOT EXISTS events ({', '.join(map(' '.join, _COLUMNS.items()))})")
        run("CREATE INDEX IF NOT EXISTS posted_events ON events (user) WHERE received IS NOT NULL")
