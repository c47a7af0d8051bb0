"""Runs exchanges while a rank computes. MPI moves nothing unless it is called, so a thread does."""

import threading
import time
import weakref
from collections.abc import Callable

_PAUSE_SECONDS = 0.002
_IDLE_SECONDS = 20e-6
"""A call to MPI that is quicker than this has moved no data."""
_IDLE_CALLS = 3

_tasks: weakref.WeakSet[Pending] = weakref.WeakSet()
_current = threading.local()


class Pending[Value]:
    """The result of a task that starts once the task `after` has ended."""

    def __init__(self, task: Callable[[], Value], after: Pending | None, *, inline: bool) -> None:
        self._task: Callable[[], Value] | None = task
        self._after, self._failure = after, None
        self._is_awaited, self._is_done = threading.Event(), threading.Event()
        if inline:
            self._value, self._task = task(), None
            self._is_done.set()
        else:
            _tasks.add(self)
            threading.Thread(target=self._run, name="alswr-exchange", daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether the task has ended in that time. From now on it may use a whole core."""
        task: Pending | None = self
        while task is not None:
            task._is_awaited.set()
            task = task._after
        return self._is_done.wait(seconds)

    def result(self) -> Value:
        self.wait()
        if self._failure is not None:
            raise self._failure
        return self._value

    def _run(self) -> None:
        _current.is_awaited = self._is_awaited
        try:
            if self._after is not None:
                self._after._is_done.wait()
                if self._after._failure is not None:
                    raise self._after._failure
            self._after = None
            self._value = self._task()  # type: ignore[misc]
        except BaseException as error:
            self._failure = error  # type: ignore[assignment]
        finally:
            self._task = None
            self._is_done.set()


def is_background() -> bool:
    return hasattr(_current, "is_awaited")


def drive(test: Callable[[], bool], wait: Callable[[], object]) -> None:
    """Complete MPI requests. In the background, leave the core alone while no data moves."""
    idle = 0
    while is_background() and not _current.is_awaited.is_set():
        started = time.perf_counter()
        if test():
            return
        idle = idle + 1 if time.perf_counter() - started < _IDLE_SECONDS else 0
        if idle >= _IDLE_CALLS:
            _current.is_awaited.wait(_PAUSE_SECONDS)
            idle = 0
    wait()


def all_end_within(seconds: float) -> bool:
    """MPI must not be shut down under a task that still calls it."""
    deadline = time.monotonic() + seconds
    return all(task.wait(max(0.0, deadline - time.monotonic())) for task in list(_tasks))
