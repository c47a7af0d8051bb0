"""Messages and progress, which any layer may report and the CLI displays."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

log = logging.getLogger("alswr")

_display: Any = None


def show_on(display: Any) -> None:
    """Draw tasks on a `rich.progress.Progress`, or nowhere if it is None."""
    global _display
    _display = display


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs. Yields a function that advances it, from any thread."""
    log.debug(description)
    display = _display
    if display is None:
        yield lambda amount: None
        return
    bar = display.add_task(description, total=total)
    display.start()
    try:
        yield lambda amount: display.advance(bar, amount)
    finally:
        display.remove_task(bar)
        if not display.tasks:  # so that results print on a still terminal
            display.stop()
