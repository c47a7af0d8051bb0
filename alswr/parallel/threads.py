"""The threads of one rank."""

import functools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")


class Threads:
    """Runs functions that release the GIL: kernels, NumPy and Polars."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, thread_name_prefix="alswr")

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        """The results in task order. A free thread takes the next task, which must not call map."""
        tasks = list(tasks)
        if self.count == 1 or len(tasks) <= 1:
            return [function(task) for task in tasks]
        return list(self._pool.map(function, tasks))


def serial_blas() -> AbstractContextManager[Any]:
    """Keep BLAS from starting threads of its own inside ours."""
    return _controller().limit(limits=1, user_api="blas")


@functools.cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
