"""How to find indicators, and how they vote."""

from dataclasses import dataclass
from typing import Literal

from alswr.datasets.options import OtherActions
from alswr.errors import InputError
from alswr.inputs import OneOrMore, Table, Weights
from alswr.needs import Need, only_for
from alswr.neighbors.options import Measure, NeighborOptions
from alswr.settings import check_choice, check_number, named_numbers

Votes = Literal["shared", "sum", "mean"]

SAMPLING = Need("histories to sample")


@dataclass(frozen=True, kw_only=True)
class CooccurOptions(NeighborOptions):
    top: int = 50
    """How many indicators each item keeps, for each action."""

    measure: Measure = "llr"
    """How the strength of a pair is measured."""

    threshold: float | None = None
    """Keep only indicators of at least this strength. By default all positive ones may stay."""

    max_history: int = 500
    """For counting, sample a user's longer history down to this. 0 samples nothing."""

    seed: int = only_for(SAMPLING, 0)
    """Chooses the samples."""

    votes: Votes = "shared"
    """How a history scores items: each event shares out one vote; or its item's indicators are
    summed; or they weight a mean of the user's ratings."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("max_history", self.max_history, 0, 2**31 - 1, whole=True)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        check_choice("votes", self.votes, Votes)


@dataclass(frozen=True, kw_only=True)
class ActionOptions(OtherActions):
    items: Table | None = None
    """A table of item ids and their attributes."""

    attribute: OneOrMore[str] | None = None
    """A column of --items, such as genres, to serve as a secondary action. May be repeated."""

    weight: Weights | None = None
    """NAME=X: multiply an action's votes by X. May be repeated."""

    def __post_init__(self) -> None:
        if (self.items is None) != (not self.attribute):
            raise InputError("--items and --attribute go together")
        self.weights()

    def weights(self) -> dict[str, float]:
        return named_numbers("weight", self.weight)
