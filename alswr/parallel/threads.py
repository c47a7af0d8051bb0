"""The threads of one rank."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


class Threads:
    """Runs functions that release the GIL: kernels, NumPy and Polars."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> list[Result]:
        """The results in task order. A free thread takes the next task, which must not call map."""
        tasks = list(tasks)
        if self.count == 1 or len(tasks) <= 1:
            return [function(task) for task in tasks]
        process = os.getpid()  # a forked process has none of its parent's threads
        if process not in self._pools:
            self._pools = {process: ThreadPoolExecutor(self.count, thread_name_prefix="alswr")}
        return list(self._pools[process].map(function, tasks))


def mapped_ahead[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], ahead: int
) -> Iterator[Result]:
    """Like map, while other threads work on the next tasks unless `ahead` is 0.

    Only the caller's thread advances `tasks`, as MPI needs.
    """
    if not ahead:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(ahead + 1, thread_name_prefix="alswr-ahead") as pool:
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(pool.submit(function, task))
            if len(running) > ahead + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS from starting threads of its own inside ours, until the last caller is done."""
    with _blas_lock:
        _blas_limits.append(_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


@functools.cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
