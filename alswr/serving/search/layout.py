"""What an index holds, and what a query asks, in terms that both engines share.

An indicator is stored as a term whose frequency is its weight, in a field that is scored by raw
frequency. An engine's sum over the matching terms is then the model's own sum of votes.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import NamedTuple

from alswr.errors import InputError
from alswr.ranking.detail_types import DetailType

FORMAT = 2
SEPARATOR = "␟"
"""Stands between an id and its weight. No indexed id or value may hold it."""
MOST_CHARACTERS = 8000
"""Lucene's terms have at most 32,766 bytes, and a character has up to four."""
MOST_CLAUSES = 1000
"""Both engines refuse more than 1,024, and the fixed parts of a query need a few."""

# Popularity is one more indicator, which every item has. Its boost is so small that float32
# rounds it away beside any vote, so it orders only the items that have none.
EVERYBODY = "all"
POPULAR_BOOST = 1e-20
LEAST_BOOST = 1e-6
LEAST_VOTE = 1e-8


@dataclass(frozen=True)
class IndexedAction:
    field: str
    weight: float
    attributes: str | None
    """If the action is an attribute: the field with each item's own values."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """All that a query must know of the model. It is stored in the index, and swapped with it."""

    format: int = FORMAT
    build: str
    """Names one run of `index`. Later runs have names that sort later."""
    items: int
    users: int
    integer_ids: bool
    scale: float
    """Weights are whole numbers: the model's votes times this."""
    max_history: int
    actions: dict[str, IndexedAction]
    """The primary one comes first."""
    details: dict[str, str]
    """The field of each column of --items."""
    types: dict[str, DetailType] = field(default_factory=dict)
    """Of those columns, and of `item`. Format 1 has none."""
    has_times: bool
    has_gaps: bool = False
    """Whether some item has several windows of availability."""
    has_places: bool

    @property
    def primary(self) -> str:
        return next(iter(self.actions))

    def as_text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> Manifest:
        facts = json.loads(text)
        if facts["format"] > FORMAT:
            raise InputError(f"the index has format {facts['format']}, which needs a newer alswr")
        actions = {name: IndexedAction(**own) for name, own in facts.pop("actions").items()}
        types = {name: DetailType(**own) for name, own in facts.pop("types", {}).items()}
        return cls(**facts, actions=actions, types=types)


class Votes(NamedTuple):
    field: str
    terms: list[str]
    boost: float


POPULARITY = Votes("popularity", [EVERYBODY], POPULAR_BOOST)


@dataclass(kw_only=True)
class Query:
    """Items that some term votes for, by falling score and then by rising id."""

    top: int
    votes: list[Votes] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    """The fields to return besides the item, its build and its score."""
    wanted: list[tuple[str, list[str]]] = field(default_factory=list)
    """Fields that must hold one of their values."""
    unwanted: list[tuple[str, list[str]]] = field(default_factory=list)
    ranges: list[tuple[str, dict[str, float | str]]] = field(default_factory=list)
    """Fields that must hold a number or a timestamp within bounds called gt, gte, lt or lte."""
    has_gaps: bool = False
    window: tuple[datetime | None, datetime | None] | None = None
    """None as a time is the engine's present, so that a request can be kept and sent again."""
    circle: tuple[float, float, float] | None = None
    """Latitude, longitude and kilometres."""
    words: list[str] = field(default_factory=list)


class Hit(NamedTuple):
    item: str
    build: str
    score: float
    fields: dict[str, list[str]]


def field_names(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """A distinct field for each name, in characters that no query syntax gives a meaning."""
    fields: dict[str, str] = {}
    for place, name in enumerate(names):
        plain = f"{prefix}_{re.sub('[^a-z0-9]', '', name.lower())[:60] or place}"
        fields[name] = f"{plain}_{place}" if plain in fields.values() else plain
    return fields


def key_field(detail: str, loose: bool) -> str:
    """Where the keys of the detail in this field are."""
    return f"{'loose' if loose else 'keys'}_{detail}"


def amount_field(detail: str, of: DetailType) -> str:
    return f"{'times' if of.kind == 'time' else 'numbers'}_{detail}"


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
