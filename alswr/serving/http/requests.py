"""What a request may hold. These types check it, and make the OpenAPI document.

Ids and lists of ids are only ever values. No field takes a file or a URL.
"""

import functools
import re
from typing import Annotated, Any, ClassVar
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Meta, Struct

from alswr.errors import InputError
from alswr.ranking.options import ListRules
from alswr.settings import as_list

MOST_BODY_BYTES = 1 << 20
MOST_TOP = 1000
MOST_IDS = 10_000
MOST_FILTERS, MOST_REORDERINGS = 64, 8

Text = Annotated[str, Meta(min_length=1, max_length=1000)]
Id = Text | int
Ids = Annotated[list[Id], Meta(max_length=MOST_IDS)]
Value = Annotated[float, Meta(ge=-1e9, le=1e9)]
Values = Annotated[dict[Text, Value], Meta(max_length=MOST_IDS)]
History = Ids | Annotated[dict[Text, Value | Ids | Values], Meta(max_length=MOST_IDS)]
Filters = Annotated[list[Text], Meta(max_length=MOST_FILTERS)] | Text
Reorderings = Annotated[list[Text], Meta(max_length=MOST_REORDERINGS)] | Text


class Request(Struct, kw_only=True, forbid_unknown_fields=True):
    repeatable: ClassVar[tuple[str, ...]] = ()
    """The parameters that a query repeats to give a list."""


class Ruled(Request, kw_only=True):
    repeatable = "allow", "deny", "filter", "boost", "max_per", "history"
    top: Annotated[int, Meta(ge=1, le=MOST_TOP)] = 10
    allow: Ids | None = None
    deny: Ids | None = None
    filter: Filters | None = None
    boost: Reorderings | None = None
    max_per: Reorderings | None = None
    at: Text | None = None
    until: Text | None = None
    # With a tuple of two here, msgspec 0.23 crashes the garbage collector.
    near: Text | Annotated[list[float], Meta(min_length=2, max_length=2)] | None = None
    within: float | None = None

    def rules(self) -> ListRules:
        """Equal rules are one object, while they are in use."""
        lists = _frozen(self.filter), _frozen(self.boost), _frozen(self.max_per)
        near = tuple(self.near) if isinstance(self.near, list) else self.near
        return _rules(*lists, self.at, self.until, near, self.within)


class ListRequest(Ruled, kw_only=True):
    """A user, or else a history."""

    user: Id | None = None
    history: History | None = None
    also: Annotated[dict[Text, History], Meta(max_length=64)] | None = None
    include_seen: bool = False

    def __post_init__(self) -> None:
        if self.history is None and self.also is None:
            if self.user is None:
                raise InputError("give a user, or a history, which may be empty")
            self.user = id_text(self.user)
        elif self.user is not None:
            raise InputError("a user cannot be combined with a history; post events instead")
        else:
            self.history = _of_one_user(self.history or [])
            self.also = {name: _of_one_user(own) for name, own in (self.also or {}).items()}
            if len(self.history) + sum(map(len, self.also.values())) > MOST_IDS:
                raise InputError(f"a history may have at most {MOST_IDS:,} events in all")


class SimilarRequest(Ruled, kw_only=True):
    item: Text
    threshold: float | None = None
    action: Text | None = None


class PredictRequest(Request):
    repeatable = ("item",)
    user: Text
    item: Annotated[list[Text], Meta(min_length=1, max_length=MOST_TOP)]


class ExplainRequest(Request):
    user: Text
    item: Text
    top: Annotated[int, Meta(ge=0, le=MOST_TOP)] | None = None


class Event(Struct, forbid_unknown_fields=True):
    """The time is in seconds since 1970, or as in 2026-05-01T20:00Z. By default it is now."""

    user: Id
    item: Id
    value: Value | None = None
    time: Annotated[float, Meta(ge=0, lt=1e10)] | Text | None = None
    action: Text | None = None


Events = Annotated[list[Event], Meta(max_length=MOST_IDS)]


def from_query[Kind: Request](query: bytes, kind: type[Kind]) -> Kind:
    given: dict[str, Any] = {}
    for pair in query.split(b"&"):
        if not pair:
            continue
        key, _, value = pair.partition(b"=")
        if b"%" in pair or b"+" in pair:
            key, value = _unquoted(key), _unquoted(value)
        if (name := key.decode()) in kind.repeatable:
            given.setdefault(name, []).append(value.decode())
        elif name in given:
            raise InputError(f"the parameter {name!r:.60} is given twice")
        else:
            given[name] = value.decode()
    return msgspec.convert(given, kind, strict=False)


def from_json(body: bytes, kind: Any) -> Any:
    return _decoder(kind).decode(body)


def id_text(given: str | int) -> str:
    """As the reader would take it."""
    if not (text := str(given).strip()) or "\0" in text:
        raise InputError("an id cannot be empty, or hold a NUL character")
    return text


def typed_ids(texts: list[str]) -> list[Any]:
    """Plainly written integers as such, which are looked up in a tenth of the time."""
    return list(map(int, texts)) if all(map(_INTEGER.fullmatch, texts)) else texts


_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")
_decoder = functools.cache(msgspec.json.Decoder)


@functools.lru_cache(256)
def _unquoted(text: bytes) -> bytes:
    return unquote_to_bytes(text.replace(b"+", b" "))


def _frozen(given: Any) -> tuple[str, ...] | None:
    return tuple(as_list(given)) if given else None


@functools.lru_cache(1024)
def _rules(*values: Any) -> ListRules:
    names = "filter", "boost", "max_per", "at", "until", "near", "within"
    return ListRules(**dict(zip(names, values, strict=True)))


def _of_one_user(history: Any) -> Any:
    """As in Python, a history may stand under a user's name."""
    if type(history) is list or all(type(own) is float for own in history.values()):
        return history
    if len(history) > 1:
        raise InputError("a history must be [item, ...] or {item: value}, of one user")
    return next(iter(history.values()))
