"""Says which options a call did not use.

A script may give the same options to every command, so one that finds no use is logged and not
refused. Its field says what it needs, as in `sep: str | None = only_for(DELIMITED)`.
"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from alswr.errors import InputError
from alswr.progress import log
from alswr.settings import flag


class Need(NamedTuple):
    """What a call must have for an option to take effect."""

    what: str
    is_met_by: Callable[[Any], bool] = lambda call: False
    """Whether the arguments alone show it. If only the work can, that calls `meet`."""
    line: str = "Did not use {flags}, as this call has no {what}"


type Waiting = dict[str, tuple[Need, Any]]

_waiting: ContextVar[Waiting | None] = ContextVar("waiting", default=None)


def only_for(need: Need, default: Any = None, *, not_for: tuple[str, ...] = ()) -> Any:
    """A setting with a need. The commands in `not_for` never meet it, and so leave it out."""
    return dataclasses.field(default=default, metadata={"need": need, "not_for": not_for})


def meet(settings: Any, *needs: Need) -> None:
    """Note that these settings have found what they need. It counts on the root rank.

    A value other than the caller's, such as the comma that a workbook is read with, does not count.
    """
    waiting = _waiting.get() or {}
    for name, (need, value) in list(waiting.items()):
        if need in needs and getattr(settings, name) == value:
            del waiting[name]


def say_unused() -> None:
    """Log a line for each need that is still unmet. The end of a call does this."""
    waiting = _waiting.get() or {}
    for need in dict.fromkeys(need for need, _ in waiting.values()):
        *others, last = (_spelt(name, own[1]) for name, own in waiting.items() if own[0] == need)
        flags = f"{', '.join(others)} and {last}" if others else last
        log.info(InputError(need.line.format(flags=flags, what=need.what)))
    waiting.clear()


def unmet(call: Any, fields: dict[str, dataclasses.Field]) -> Waiting:
    """Those of a call's arguments whose need the others do not meet. `fields` all have a need."""
    waiting = {}
    for name, value in call.given.items():
        own = fields.get(name)
        if own is None or value is None or (own.default is not None and value == own.default):
            continue
        if not (need := own.metadata["need"]).is_met_by(call):
            waiting[name] = need, value
    return waiting


@contextmanager
def watching(waiting: Waiting) -> Iterator[None]:
    """Round a call's work. One that fails has its error to say, and nothing else."""
    token = _waiting.set(waiting)
    try:
        yield
        say_unused()
    finally:
        _waiting.reset(token)


def _spelt(name: str, value: object) -> str:
    return flag(f"no_{name}" if value is False else name)
