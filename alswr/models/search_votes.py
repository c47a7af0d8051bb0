"""A model as a search engine can score it: sums of what a history's events vote for."""

from collections.abc import Sequence
from typing import NamedTuple

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows


class ActionVotes(NamedTuple):
    ids: Ids
    votes: SparseRows
    """For this rank's ids of the action, the items that they vote for, and how strongly."""
    weight: float = 1.0
    of_items: SparseRows | None = None
    """If the action is an attribute: the values that this rank's primary items have."""


class SearchVotes(NamedTuple):
    actions: dict[str, ActionVotes]
    """The primary action comes first."""
    max_history: int
    """How many of an action's latest events vote; 0 for all."""

    left_out: Sequence[str] = ()
    """The model's parts that the votes lack."""
