"""How rows are compared, and how documents become rows."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from alswr.errors import InputError
from alswr.options.keywords import check_choice, check_number, flag

Measure = Literal["llr", "count", "cosine", "jaccard", "pearson", "euclidean", "cityblock", "dot"]
Side = Literal["items", "users"]
Weighting = Literal["tfidf", "count", "bm25"]
Token = Literal["word", "char"]

_LONGEST_NGRAM = 16


@dataclass(frozen=True, kw_only=True)
class NeighborOptions:
    top: int = 10
    """How many neighbours each row keeps."""

    measure: Measure = "cosine"
    """How two rows are compared."""

    threshold: float | None = None
    """Keep only scores of at least this. By default sparse rows keep all positive scores."""

    unsigned: bool = False
    """With llr, also keep pairs that meet less often than chance, as Mahout does."""

    def __post_init__(self) -> None:
        check_number("top", self.top, 1, 2**31 - 1, whole=True)
        check_choice("measure", self.measure, Measure)
        if self.threshold is not None:
            check_number("threshold", self.threshold, -3e38, 3e38)
        if self.unsigned and self.measure != "llr":
            raise InputError(f"--unsigned applies to --measure llr, not to {self.measure}")


@dataclass(frozen=True, kw_only=True)
class SimilarOptions:
    top: int = 10
    """How many neighbours to list for each row."""

    measure: Measure | None = None
    """How two rows are compared: cosine by default, and a cooccurrence model's own for that."""

    threshold: float | None = None
    """List only scores of at least this. By default sparse rows list all positive scores."""

    unsigned: bool = False
    """With llr, also list pairs that meet less often than chance, as Mahout does."""

    id: list[str] | None = None
    """List this row's neighbours only. May be repeated."""

    of: Side = "items"
    """What to compare, in a model or in interactions."""

    action: str | None = None
    """The secondary action whose indicators a cooccurrence model should list."""

    def __post_init__(self) -> None:
        check_choice("of", self.of, Side)
        self.neighbors("llr" if self.unsigned else "cosine")

    def neighbors(self, usual: Measure = "cosine") -> NeighborOptions:
        return NeighborOptions(
            top=self.top,
            measure=self.measure or usual,
            threshold=self.threshold,
            unsigned=self.unsigned,
        )


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    id_col: str | int | None = None
    """The column that names documents or embeddings. Without one, rows are numbered from 0."""

    vector_col: str | int | None = None
    """The column of embeddings. By default it is the table's only column of lists."""


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    text_col: list[str] | None = None
    """Compare documents: a column of text, by name or position from 0. Repeat it for several."""

    token: Token = "word"
    """What n-grams are made of."""

    ngrams: str = "1"
    """How many tokens make a term: a number, or a range such as 3-5."""

    weighting: Weighting = "tfidf"
    """How a term's count in a document becomes its weight."""

    min_df: int = 1
    """Leave out terms that are in fewer documents than this."""

    max_df: float = 1.0
    """Leave out terms that are in more than this share of the documents."""

    max_terms: int | None = None
    """Keep only this many terms, those in the most documents."""

    def __post_init__(self) -> None:
        if isinstance(self.text_col, str | int):
            object.__setattr__(self, "text_col", [self.text_col])
        check_choice("token", self.token, Token)
        check_choice("weighting", self.weighting, Weighting)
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
    def ngram_sizes(self) -> range:
        found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(self.ngrams))
        return range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
