"""How documents and embeddings become rows, and the size of generated data."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from alswr.errors import InputError
from alswr.inputs import Actions, OneOrMore
from alswr.needs import Need, only_for
from alswr.settings import as_list, check_choice, check_number, flag


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    users: int = 10_000
    """How many users. Each gets at least one rating, if there are enough."""

    items: int = 2_000
    """How many items. Each gets at least one rating, if there are enough."""

    ratings: int = 500_000
    """Exactly how many rows. No pair is repeated."""

    seed: int = 0
    """The same seed gives the same rows on any ranks and threads."""

    def __post_init__(self) -> None:
        for name in ("users", "items"):
            check_number(name, getattr(self, name), 1, 2**31 - 1, whole=True)
        check_number("ratings", self.ratings, 1, whole=True)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        if self.ratings > self.users * self.items:
            raise InputError(
                f"{self.users:,} users and {self.items:,} items make only "
                f"{self.users * self.items:,} pairs, fewer than --ratings {self.ratings:,}"
            )


Side = Literal["items", "users"]

TermWeighting = Literal["tfidf", "count", "bm25"]

Token = Literal["word", "char"]

_LONGEST_NGRAM = 16

# Saved centroids bring their own terms.
_VOCABULARY = Need("terms to choose", lambda call: call.given.get("init") is None)


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    id_col: str | int | None = None
    """The column that names documents or embeddings. With none, rows are numbered from 0."""

    vector_col: str | int | None = None
    """The column of embeddings. By default it is the table's only column of lists."""


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    text_col: OneOrMore[str | int] | None = None
    """Take the rows as documents: a column of text, by name or position from 0. May be repeated."""

    token: Token = "word"
    """What n-grams are made of."""

    ngrams: str | int = "1"
    """How many tokens make a term: a number, or a range such as 3-5."""

    weighting: TermWeighting = "tfidf"
    """How a term's count in a document becomes its weight."""

    min_df: int = only_for(_VOCABULARY, 1)
    """Leave out terms that are in fewer documents than this."""

    max_df: float = only_for(_VOCABULARY, 1.0)
    """Leave out terms that are in more than this share of the documents."""

    max_terms: int | None = only_for(_VOCABULARY)
    """Keep only this many terms, those in the most documents."""

    def __post_init__(self) -> None:
        check_choice("token", self.token, Token)
        check_choice("weighting", self.weighting, TermWeighting)
        check_number("min_df", self.min_df, 1, whole=True)
        check_number("max_df", self.max_df, 0, 1)
        if self.max_terms is not None:
            check_number("max_terms", self.max_terms, 1, math.inf, whole=True)
        sizes = self.ngram_sizes
        if not sizes or sizes[0] < 1 or sizes[-1] > _LONGEST_NGRAM:
            raise InputError(
                f"{flag('ngrams')} must be a number or a rising range such as 3-5, "
                f"from 1 to {_LONGEST_NGRAM}, not {self.ngrams!r}"
            )

    @property
    def text_columns(self) -> list[str | int]:
        return as_list(self.text_col)

    @property
    def ngram_sizes(self) -> range:
        found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(self.ngrams))
        return range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)


@dataclass(frozen=True, kw_only=True)
class OtherActions:
    also: Actions | None = None
    """NAME=INPUT: a secondary action, such as views or searches. May be repeated."""

    primary: str | int | None = None
    """The action to recommend: a value of --action-col, or else a name for the input's action."""
