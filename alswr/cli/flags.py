"""Settings as the command line sees them. Python also takes frames and dicts; a flag takes text."""

import dataclasses
import functools
import operator
import os
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from alswr.settings import alternatives, declarations, fields_for

_SPELT = (str, int, float, bool, Literal, type(None))


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command, whose settings classes are replaced by ones with the types of their flags."""
    for name, annotation in command.__annotations__.items():
        kind, *marks = typing.get_args(annotation) or [None]
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            command.__annotations__[name] = Annotated[(_as_flags(kind, command.__name__), *marks)]
        elif annotation in (str, str | None):
            command.__annotations__[name] = _with_paths(annotation)
        elif marks and kind in (str, str | None):
            command.__annotations__[name] = Annotated[(_with_paths(kind), *marks)]
    return command


def _with_paths(annotation: Any) -> Any:
    """The shell then completes the names of files. The value stays text, as that comes first."""
    return annotation | Path


@functools.cache
def _as_flags(kind: Any, command: str) -> type:
    """Only a carrier of values. The public function checks them."""
    if kind.__module__ == __name__:
        return kind
    declared = declarations(kind)
    flags = [
        (own.name, Annotated[_spelt(own.type), _marks(declared[own.name].help)], own.default)
        for own in fields_for(command, kind)
    ]
    carrier = dataclasses.make_dataclass(kind.__name__, flags, kw_only=True, eq=False, repr=False)
    carrier.__module__, carrier.__doc__ = __name__, ""
    return carrier


def _marks(help: str) -> Parameter:
    return Parameter(help=help, negative_iterable=(), negative_none=())


def _spelt(annotation: Any) -> Any:
    """A type that starts with an iterable is a flag that may be repeated."""
    members = alternatives(annotation)
    if typing.get_origin(members[0]) is Iterable:
        return list[str] | None
    kept = [own for own in members if (typing.get_origin(own) or own) in (*_SPELT, Annotated)]
    spelt = functools.reduce(operator.or_, kept)
    return _with_paths(spelt) if os.PathLike[str] in members else spelt
