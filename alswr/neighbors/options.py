"""How rows are compared."""

from dataclasses import dataclass
from typing import Literal

from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.inputs import Id, OneOrMore
from alswr.settings import check_choice, check_number

Measure = Literal["llr", "count", "cosine", "jaccard", "pearson", "euclidean", "cityblock", "dot"]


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

    id: OneOrMore[Id] | None = None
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
