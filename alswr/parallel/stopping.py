"""Lets a job finish its step and save when a scheduler asks it to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from alswr.parallel.group import Group

_received: list[int] = []


@contextmanager
def deferred(enabled: bool = True) -> Iterator[None]:
    """Record TERM and USR1 while the block runs. Only the main thread can catch signals."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGUSR1) if enabled and on_main_thread else ()
    before = {n: signal.signal(n, lambda number, frame: _received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            # None is a handler that Python did not install: MPICH takes USR1 for itself.
            signal.signal(number, signal.SIG_IGN if handler is None else handler)
        if numbers:
            _received.clear()


def requested(group: Group) -> str | None:
    """Collective. The name of a signal that any rank has recorded."""
    numbers = group.gather_all(_received[0] if _received else 0)
    return signal.Signals(max(numbers)).name if any(numbers) else None
