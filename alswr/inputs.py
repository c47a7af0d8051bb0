"""The types of what callers pass in. Naming them imports none of the libraries that they cover."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, SupportsInt, TypeAlias, TypeVar, runtime_checkable

_One = TypeVar("_One")


@runtime_checkable
class Frame(Protocol):
    """A pandas, Polars or Arrow table, a NumPy array or a SciPy sparse matrix."""

    @property
    def shape(self) -> Any: ...


@runtime_checkable
class LazyFrame(Protocol):
    def collect(self) -> Any: ...


@runtime_checkable
class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@runtime_checkable
class FittedModel(Protocol):
    def save(self, path: Any) -> Any: ...


@dataclass(frozen=True)
class Part:
    """This rank's own rows of a table or matrix. Unmarked data is the same on all ranks.

    A part of a sparse matrix numbers its rows from `first_row`.
    """

    data: Any
    first_row: int = 0


Place = str | os.PathLike[str]
"""A path or a URL."""
Table = Place | Frame | LazyFrame | ArrowStream | Part | Collection[Any]
"""Any input: a file, folder, glob or URL, or data in memory, such as a dict or a list of rows."""
Id = str | SupportsInt
OneOrMore: TypeAlias = Iterable[_One] | _One
"""On the command line, an option that may be repeated."""
Actions: TypeAlias = OneOrMore[str] | Mapping[str, Table]
"""Each action's input, as a dict or as NAME=INPUT texts."""
Weights: TypeAlias = OneOrMore[str] | Mapping[str, float]
"""Each action's number, as a dict or as NAME=X texts."""
