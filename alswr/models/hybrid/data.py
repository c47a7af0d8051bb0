"""What a hybrid is fitted to."""

import math
from dataclasses import dataclass, replace

import numpy as np

from alswr.data.draws import uniform_draws
from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.kernels.product import Runs
from alswr.linalg.sparse_ridge import column_sums
from alswr.models.hybrid.terms import ItemCounts
from alswr.models.hybrid.timelines import Recency, Timelines
from alswr.parallel.group import Group


@dataclass(frozen=True)
class Activity:
    """This rank's users' liked events in every action."""

    users: Ids
    ids: dict[str, Ids]
    """Each action's. The primary action comes first."""
    timelines: dict[str, Timelines]
    timed: frozenset[str]
    """The actions that have times."""
    features: SparseRows | None = None
    """Of this rank's items of the primary action."""
    is_unused: np.ndarray | None = None
    """A mask of all the items that are only listed. They have no say in any sample or size."""

    @property
    def group(self) -> Group:
        return self.users.group

    @property
    def primary(self) -> str:
        return next(iter(self.ids))

    @property
    def items(self) -> Ids:
        return self.ids[self.primary]

    def used_numbers(self) -> np.ndarray:
        """Each item's number among those that are used."""
        is_used = np.ones(self.items.total, bool) if self.is_unused is None else ~self.is_unused
        return np.cumsum(is_used) - 1

    def id_count(self, action: str) -> int:
        return (
            int(self.used_numbers()[-1]) + 1 if action == self.primary else self.ids[action].total
        )

    def size(self, action: str | None = None) -> int:
        """Collective. The number of events."""
        return self.group.sum(int(self.timelines[action or self.primary].counts.sum()))

    def span(self) -> float:
        """Collective. The seconds from the primary action's first event to the present."""
        own = self.timelines[self.primary]
        firsts = own.events.values[own.events.starts[own.counts > 0]]
        return max(self.group.gather_all(float(firsts.max(initial=own.now)))) - own.now

    def user_draws(self, seed: int, salt: int) -> np.ndarray:
        """For each of this rank's users, a number from 0 to 1 that no layout changes."""
        return uniform_draws(self.users.partition.own_numbers(), seed, salt)

    def of_users(self, kept: np.ndarray) -> Activity:
        """With no events for the users that the mask leaves out."""
        timelines = {
            name: own.take(slice(None), np.where(kept, own.events.stops, own.events.starts))
            for name, own in self.timelines.items()
        }
        return replace(self, timelines=timelines)

    def item_counts(self, half_life: float = math.inf) -> ItemCounts:
        """Collective. Each item's users, and the same with their latest events' decay by age."""
        own, threads = self.timelines[self.primary], self.group.threads

        def by_item(rows: Runs) -> np.ndarray:
            return self.group.sum(column_sums(rows, own.width)).astype(np.float32)

        users = by_item(own.weighed(threads, Recency()))
        if half_life == math.inf:
            return ItemCounts(users, users)
        rows = own.weighed(threads, Recency(half_life=half_life))
        # From 1 / (1 + x) to 2^−x, whose tail is short enough for a trend.
        with np.errstate(all="ignore"):  # the gaps between rows hold anything
            np.exp2(1 - 1 / rows.values, out=rows.values)
        return ItemCounts(users, by_item(rows))
