"""What all settings share. Each is a field of a frozen dataclass, with its type and its help.

That one declaration gives the command line its flag, and Python its parameter.
"""

import ast
import dataclasses
import functools
import itertools
import math
import numbers
import re
import sys
import types
import typing
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

from alswr.errors import InputError

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_STANDS_FOR: dict[Any, type] = {int: numbers.Integral, float: numbers.Real, Literal: str}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def fields_for(command: str, kind: Any) -> list[dataclasses.Field]:
    """Without those that `only_for` marks as of no use to that command."""
    fields = dataclasses.fields(kind)
    return [own for own in fields if command not in own.metadata.get("not_for", ())]


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    number: Any = value
    is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
    if is_number and not isinstance(value, bool) and low <= number <= high and number < math.inf:
        return
    span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
    kind = "a whole number" if whole else "a number"
    raise InputError(f"{flag(name)} must be {kind} {span}, not {value!r}")


def check_choice(name: str, value: object, literal: Any) -> None:
    """Refuse anything but a member of the `Literal` type."""
    choices = typing.get_args(literal)
    if value not in choices:
        raise InputError(f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}")


def named_numbers(option: str, given: Any, low: float = 0) -> dict[str, float]:
    """From a dict, or from NAME=X texts."""
    if not isinstance(given, Mapping):
        given = dict(_named_number(option, text) for text in as_list(given))
    for number in given.values():
        check_number(option, number, low, 10**6)
    return {str(name): float(number) for name, number in given.items()}


def _named_number(option: str, text: str) -> tuple[str, float]:
    name, _, number = str(text).rpartition("=")
    try:
        return name, float(number)
    except ValueError:
        raise InputError(f"--{option} must be NAME=X, such as view=0.5, not {text!r}") from None


class Declaration(NamedTuple):
    """A setting as its source spells it."""

    type: str
    help: str


def declarations(kind: type) -> dict[str, Declaration]:
    """Those of a dataclass and its bases. Python drops the text under a field, so it is parsed.

    A field that is declared again without a text keeps its base's.
    """
    found: dict[str, Declaration] = {}
    for base in reversed(kind.__mro__[:-1]):
        for name, own in _declared_in(base.__module__).get(base.__name__, {}).items():
            found[name] = own._replace(help=own.help or found.get(name, own).help)
    return found


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or else the type itself."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def is_of_type(value: object, annotation: Any) -> bool:
    """NumPy's scalars count as Python's. Choices and the content of tables are checked later."""
    return any(_is_instance(value, kind) for kind in alternatives(annotation))


def _is_instance(value: object, kind: Any) -> bool:
    origin = typing.get_origin(kind) or kind
    is_flag = type(value).__name__ == "bool"
    if origin is bool or is_flag:
        return origin is Any or (origin is bool and is_flag)
    if origin is Iterable and isinstance(value, list | tuple):
        return all(is_of_type(own, typing.get_args(kind)[0]) for own in value[:1])
    return origin is Any or isinstance(value, _STANDS_FOR.get(origin, origin))


@functools.cache
def _declared_in(module: str) -> dict[str, dict[str, Declaration]]:
    def declared(body: list[ast.stmt]) -> Iterator[tuple[str, Declaration]]:
        for line, below in itertools.pairwise([*body, None]):
            if isinstance(line, ast.AnnAssign):
                text = ast.literal_eval(below.value) if isinstance(below, ast.Expr) else ""
                own = Declaration(ast.unparse(line.annotation), " ".join(text.split()))
                yield ast.unparse(line.target), own

    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    classes = (node for node in ast.parse(source).body if isinstance(node, ast.ClassDef))
    return {own.name: dict(declared(own.body)) for own in classes}


def as_list(given: Any) -> list[Any]:
    """The values of a setting that takes one or more."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def seconds_in(duration: object) -> float:
    """The length of a time such as 90s, 5m, 12h or 30d, or 0 if it is none. A number is seconds."""
    if isinstance(duration, timedelta):
        return max(duration.total_seconds(), 0)
    found = re.fullmatch(r"(\d{1,12}\.?\d*) *([smhdw]?)", str(duration).strip().lower())
    return float(found[1]) * _UNIT_SECONDS[found[2]] if found else 0
