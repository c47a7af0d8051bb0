"""Indicators: what goes with each item of the primary action A, in AᵀA and in each AᵀB."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from alswr.data.cells import holds
from alswr.data.conversions import from_lists
from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.data.sampling import sampled
from alswr.data.sparse import SparseRows
from alswr.models.cooccurrence.options import SAMPLING, CooccurOptions
from alswr.needs import meet
from alswr.neighbors.measures import IGNORE_VALUES, without_zeros
from alswr.neighbors.sparse import mutual_neighbors, sparse_neighbors
from alswr.parallel.group import Group


@dataclass(frozen=True)
class ActionHistory:
    """What this rank's users did in one action."""

    ids: Ids
    history: SparseRows
    of_items: SparseRows | None = None
    """If the action is an attribute: the values that this rank's primary items have."""


@dataclass(frozen=True)
class Action:
    events: ActionHistory
    indicators: SparseRows
    """For this rank's primary items, their strongest ids of this action."""
    indicated: SparseRows
    """For this rank's ids of this action, their strongest primary items."""
    same_items: np.ndarray
    """For each of those ids, the primary item that it is, or -1."""

    @classmethod
    def primary(cls, events: ActionHistory, indicators: SparseRows) -> Action:
        return cls(events, indicators, indicators, np.full(len(indicators), -1, np.int32))


def find_indicators(
    group: Group, users: Ids, events: Mapping[str, ActionHistory], options: CooccurOptions
) -> dict[str, Action]:
    """Collective. The first action is the primary one."""
    (name, primary), *others = events.items()
    items = _counted(group, users, name, primary, options)
    own = from_lists(sparse_neighbors(group, items, options), primary.ids.total)
    actions = {name: Action.primary(primary, own)}
    for name, other in others:
        theirs = _counted(group, users, name, other, options)
        forward, backward = mutual_neighbors(group, items, theirs, options)
        same_items = same_items_of(group, primary, other)
        if group.sum(np.count_nonzero(same_items >= 0)):
            group.say(f"{name} has the primary action's items, so each also votes for itself")
        elif other.of_items is None:
            group.detail(f"{name}: its ids are taken to be other things than the primary items")
        actions[name] = Action(
            other,
            from_lists(forward, other.ids.total),
            from_lists(backward, primary.ids.total),
            same_items,
        )
    return actions


def _counted(
    group: Group, users: Ids, name: str, events: ActionHistory, options: CooccurOptions
) -> SparseRows:
    """Collective. The users that count for each of this rank's ids."""
    rows, cap = without_zeros(events.history), options.max_history
    if options.measure in IGNORE_VALUES and options.votes != "mean":
        # Beside likes, a return or a dislike would count as one of them.
        liked = rows.values > 0
        likes, entries = group.sum(np.array([np.count_nonzero(liked), len(liked)]))
        if 0 < likes < entries:
            group.detail(f"{name}: {entries - likes:,} pairs with negative values are not counted")
            rows = rows if liked.all() else rows.where(liked)
    if cap and (long := group.sum(np.count_nonzero(rows.counts > cap))):
        group.say(f"{name}: counting a sample of {cap:,} from {long:,} longer histories")
        meet(options, SAMPLING)
    rows = sampled(group.threads, rows, users.partition.start, cap, options.seed)
    return transpose(group, rows, users.partition, events.ids.partition)


def same_items_of(group: Group, primary: ActionHistory, other: ActionHistory) -> np.ndarray:
    """Collective. Equal ids may be an accident, as with category 7 and item 7, so ask the data.

    They name the same items if users have an id in both actions far more often than chance would
    give. Where there are too few events to tell, most of the ids of both must match.
    """
    matches = primary.ids.numbers(other.ids.local)
    if other.of_items is not None:
        return np.full_like(matches, -1)
    mine, theirs = primary.history, other.history
    columns = group.allgatherv(matches, other.ids.partition)[theirs.columns]
    theirs = replace(theirs, columns=columns).where(columns >= 0)
    observed = group.sum(np.count_nonzero(holds(mine, theirs.entry_rows(), theirs.columns)))
    # Chance keeps each user's and each item's number of events, so busy users prove nothing.
    counts = [group.sum(np.bincount(own.columns, minlength=mine.width)) for own in (mine, theirs)]
    shares = [own / max(own.sum(), 1) for own in counts]
    expected = group.sum(int(mine.counts @ theirs.counts)) * float(shares[0] @ shares[1])
    margin = 4 * np.sqrt(expected)
    matching = group.sum(np.count_nonzero(matches >= 0))
    if observed > 1.25 * expected + margin + 4:
        return matches
    is_too_few = margin > expected and 2 * matching > max(primary.ids.total, other.ids.total)
    return matches if is_too_few else np.full_like(matches, -1)
