"""Gives a public function the fields of its settings as named, typed parameters.

    @dataclass(frozen=True, eq=False, repr=False)
    class Train(Call, ReadOptions, TrainOptions):
        data: Table

    @function_of(Train)
    def train(call: Train) -> AlsModel: ...

Callers, editors and mypy then see train(data, *, factors=None, ...).
"""

import difflib
import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import Any, Concatenate

from alswr import needs
from alswr.errors import InputError
from alswr.inputs import FittedModel
from alswr.parallel import forks
from alswr.settings import declarations, fields_for, flag, is_of_type

_TYPE_WORDS = {
    "Table": "a path, a frame, a sparse matrix, a dict of columns or a list of rows",
    "Model": "a model",
    "Place": "a path",
    "Id": "an id",
    "Iterable[Id]": "a list of ids",
    "OneOrMore[Id]": "an id or a list of ids",
    "OneOrMore[str]": "a text or a list of texts",
}


class Call:
    """The arguments of one call. A subclass inherits its fields from settings classes."""

    given: dict[str, Any]
    """The arguments that the caller wrote."""
    _parts: dict[type, Any]

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass would spend milliseconds on one

    def part[Kind](self, kind: type[Kind]) -> Kind:
        """The checked settings of one of the classes that this one inherits from."""
        return self._parts[kind]


def function_of[**Parameters, Given, Result](
    kind: Callable[Parameters, Given],
) -> Callable[[Callable[[Given], Result]], Callable[Parameters, Result]]:
    """Turns a function of one `Call` into a function of that call's fields."""
    return lambda function: _published(function, kind, is_method=False)


def method_of[**Parameters, Given, Owner, Result](
    kind: Callable[Parameters, Given], shortcut: Callable[..., Any] | None = None
) -> Callable[[Callable[[Owner, Given], Result]], Callable[Concatenate[Owner, Parameters], Result]]:
    """The same for a method. A `shortcut` gets the unchecked arguments, and may answer at once."""
    return lambda method: _published(method, kind, is_method=True, shortcut=shortcut)


def _published(
    function: Callable[..., Any],
    kind: Any,
    *,
    is_method: bool,
    shortcut: Callable[..., Any] | None = None,
) -> Any:
    binder = _Binder(kind, function.__name__)

    def public(*values: Any, **keywords: Any) -> Any:
        if shortcut and (answer := shortcut(*values, **keywords)) is not None:
            return answer
        call = binder.bind(values[is_method:], keywords)
        if forks.is_forked():
            return forks.call_in_stand_in(public, values, keywords)
        waiting = needs.unmet(call, binder.with_needs)
        if not (waiting and _is_root(call, values[:is_method])):
            return function(*values[:is_method], call)
        with needs.watching(waiting):
            return function(*values[:is_method], call)

    functools.update_wrapper(public, function)
    vars(public).pop("__wrapped__")  # editors would follow it to the inner signature
    declared, result = declarations(kind), function.__annotations__["return"]
    parameters = [own.replace(annotation=declared[own.name].type) for own in binder.parameters]
    owner = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)] * is_method
    vars(public)["__signature__"] = inspect.Signature(owner + parameters, return_annotation=result)
    public.__annotations__ = {**binder.types, "return": result}
    lines = (f"{own.name}: {declared[own.name].help}" for own in parameters)
    helps = textwrap.indent("\n".join(lines), "    ")
    public.__doc__ = f"{inspect.getdoc(function)}\n\nArgs:\n{helps}"
    return public


def _is_root(call: Call, owner: tuple[Any, ...]) -> bool:
    """A model keeps its own ranks. Other calls run on those of `comm`."""
    for own in (*owner, call.given.get("model"), call.given.get("source")):
        first = own[0] if isinstance(own, list | tuple) and own else own
        if isinstance(first, FittedModel) and hasattr(first, "group"):
            return first.group.is_root
    comm = call.given.get("comm")
    return not hasattr(comm, "Get_rank") or call.given["comm"].Get_rank() == 0


class _Binder:
    """Checks one function's arguments, and makes its `Call`."""

    def __init__(self, kind: Any, name: str) -> None:
        self.kind, self.name = kind, name
        self.types = {field.name: field.type for field in fields_for(name, kind)}
        self.with_needs = {
            own.name: own for own in fields_for(name, kind) if "need" in own.metadata
        }
        bases = [base for base in kind.__bases__ if base is not Call and not base.__match_args__]
        self.defaults = {base: base() for base in bases}  # the classes of keywords alone
        declared = inspect.signature(kind).parameters
        by_place = [own for own in declared.values() if own.kind is not own.KEYWORD_ONLY]
        inherited = [name for base in bases for name in base.__dataclass_fields__]
        names = [*(own.name for own in by_place), *vars(kind).get("__annotations__", ())]
        ordered = dict.fromkeys([*names, *inherited, *declared])
        self.parameters = [declared[name] for name in ordered if name in self.types]
        self.by_place = [own.name for own in by_place]
        self.required = [own.name for own in self.parameters if own.default is own.empty]

    def bind(self, values: tuple[Any, ...], keywords: dict[str, Any]) -> Call:
        if len(values) > len(self.by_place):
            raise TypeError(f"{self.name}() takes only {', '.join(self.by_place)} by position")
        given = dict(zip(self.by_place, values, strict=False))
        for name, value in keywords.items():
            if name not in self.types:
                name, value = self._negated(name), not value
            if name in given:
                raise TypeError(f"{self.name}() got {name} twice")
            given[name] = value
        if missing := [name for name in self.required if name not in given]:
            raise TypeError(f"{self.name}() needs {missing[0]}")
        for name, value in given.items():
            if not is_of_type(value, self.types[name]):
                wanted = _in_words(declarations(self.kind)[name].type)
                raise InputError(f"{flag(name)} must be {wanted}, not {value!r:.60}", option=name)
        # The class holds the defaults. Its own __init__ would check the settings a second time.
        call = object.__new__(self.kind)
        parts = {kind: self._part(kind, given) for kind in self.defaults}
        vars(call).update(given, given=given, _parts=parts)
        return call

    def _part(self, kind: Any, given: dict[str, Any]) -> Any:
        own = {name: value for name, value in given.items() if name in kind.__dataclass_fields__}
        return kind(**own) if own else self.defaults[kind]

    def _negated(self, name: str) -> str:
        """As on the command line, no_bias=True is bias=False. Any other name is refused."""
        plain = name.removeprefix("no_")
        if plain in self.types and is_of_type(False, self.types[plain]):
            return plain
        close = difflib.get_close_matches(name, self.types, n=1)
        hint = f"did you mean {close[0]}?" if close else f"known: {', '.join(sorted(self.types))}"
        raise InputError(f"unknown option {name}; {hint}", option=name)


def _in_words(annotation: str) -> str:
    """Callers do not know our aliases of types."""
    kinds = [_TYPE_WORDS.get(kind, kind) for kind in annotation.split(" | ") if kind != "None"]
    return ", or ".join(kinds)
