"""What every model keeps of its training data."""

from dataclasses import dataclass

import numpy as np

from alswr.data.ids import Ids
from alswr.data.matrix import column_counts
from alswr.data.sparse import SparseRows
from alswr.ranking.recent import Recent


@dataclass(frozen=True)
class Interactions:
    """This rank's users and items, and what its users have in the primary action."""

    users: Ids
    items: Ids
    seen: SparseRows
    popularity: np.ndarray
    """How many users have each of this rank's items."""
    recent: Recent | None = None
    """From `recent_counts`, if the training data had times."""

    @classmethod
    def of(
        cls,
        users: Ids,
        items: Ids,
        seen: SparseRows,
        *,
        explicit: bool = False,
        recent: Recent | None = None,
    ) -> Interactions:
        """Collective. Counts popularity. Unless values are ratings, a dislike does not count."""
        counts = column_counts(users.group, seen)
        if not explicit:
            counts -= column_counts(users.group, seen.where(seen.values <= 0))
        own = counts[items.partition.own]
        return cls(users, items, seen, own.astype(np.int32), recent)
