"""Turns the keyword arguments of a Python call into the settings objects that the CLI fills."""

import dataclasses
import difflib
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Any

from alswr.errors import InputError


def from_keywords(keywords: Mapping[str, Any], *kinds: type) -> tuple[Any, ...]:
    """One instance of each dataclass in `kinds`. As on the command line, no_x=True is x=False."""
    names = [{field.name for field in dataclasses.fields(kind)} for kind in kinds]
    known = set().union(*names)
    given = {}
    for name, value in keywords.items():
        if name in known:
            given[name] = value
        elif name.removeprefix("no_") in known:
            given[name.removeprefix("no_")] = not value
        else:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"known: {', '.join(sorted(known))}"
            raise InputError(f"unknown option {name}; {hint}")
    return tuple(
        kind(**{name: given[name] for name in own & given.keys()})
        for kind, own in zip(kinds, names, strict=True)
    )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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


def named_numbers(option: str, given: Any) -> dict[str, float]:
    """From a dict, or from NAME=X texts."""
    if not isinstance(given, Mapping):
        texts = [given] if isinstance(given, str) else given or ()
        given = dict(_named_number(option, text) for text in texts)
    for number in given.values():
        check_number(option, number, 0, 10**6)
    return {str(name): float(number) for name, number in given.items()}


def _named_number(option: str, text: str) -> tuple[str, float]:
    name, _, number = str(text).rpartition("=")
    try:
        return name, float(number)
    except ValueError:
        raise InputError(f"--{option} must be NAME=X, such as view=0.5, not {text!r}") from None
