"""Requests that are waiting at the same moment are done together. No timer holds any back."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from alswr.progress import log
from alswr.serving.http.event_log import EventLog, Row
from alswr.serving.http.requests import ListRequest

_MOST_TURNS = 12
Waiting = list[tuple[Any, asyncio.Future]]


class ListBatches:
    def __init__(self, answer: Callable[[list[ListRequest]], list[bytes]]) -> None:
        self._answer, self._loop = answer, asyncio.get_running_loop()
        self._waiting: Waiting = []

    def add(self, request: ListRequest) -> asyncio.Future:
        if not self._waiting:
            self._loop.call_soon(self._gather, [])
        self._waiting.append((request, future := self._loop.create_future()))
        return future

    def _gather(self, counts: list[int]) -> None:
        """A request takes two turns of the loop from its socket to here, so those on the way join.

        Otherwise clients fall into step in several small batches, and stay so.
        """
        counts.append(len(self._waiting))
        if len(counts) < 3 or (counts[-3] < counts[-1] and len(counts) < _MOST_TURNS):
            self._loop.call_soon(self._gather, counts)
            return
        waiting, self._waiting = self._waiting, []
        self._settle(waiting)

    def _settle(self, waiting: Waiting) -> None:
        """A batch that fails is halved, so that only the request at fault does."""
        try:
            bodies = self._answer([request for request, _ in waiting])
        except BaseException as error:
            if len(waiting) == 1:
                _finish(waiting, error)
                return
        else:
            for (_, future), body in zip(waiting, bodies, strict=True):
                if not future.done():
                    future.set_result(body)
            return
        self._settle(waiting[: len(waiting) // 2])
        self._settle(waiting[len(waiting) // 2 :])


class EventBatches:
    """A thread waits for the disk, and one commit serves all that arrived during the last."""

    def __init__(self, events: EventLog) -> None:
        self._events, self._thread = events, ThreadPoolExecutor(1)
        self._waiting: Waiting = []
        self._writing: asyncio.Task | None = None
        self._is_failing = False

    def add(self, rows: list[Row]) -> asyncio.Future:
        self._waiting.append((rows, future := asyncio.get_running_loop().create_future()))
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write())
        return future

    def close(self) -> None:
        self._thread.shutdown()
        self._events.close()

    async def _write(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            rows, failure = [row for own, _ in waiting for row in own], None
            try:
                await asyncio.wrap_future(self._thread.submit(self._events.append, rows))
            except Exception as error:
                failure = error
                if isinstance(error, sqlite3.Error) and not self._is_failing:
                    log.error(f"Refusing events, as they cannot be stored: {error}")
            self._is_failing = failure is not None
            _finish(waiting, failure)


def _finish(waiting: Waiting, failure: BaseException | None) -> None:
    for _, future in waiting:
        if future.done():
            continue
        if failure is None:
            future.set_result(None)
        else:
            future.set_exception(failure)
