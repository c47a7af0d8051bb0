"""What a model supplies so that lists can be made: whom it scores, and the scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from alswr.data.conversions import to_lists
from alswr.data.ids import Ids
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.factors import Factors
from alswr.parallel.partition import spans
from alswr.ranking.history import History

_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Queries:
    """The users that this rank wants scores for. By default they are those that it stores."""

    users: np.ndarray | None = None
    """The global numbers of stored users."""
    history: History | None = None
    """Fresh histories instead, none of them empty."""

    def stored[Sharded: (np.ndarray, SparseRows)](self, users: Ids, table: Sharded) -> Sharded:
        """Collective. The queries' rows of a table that is sharded like the users."""
        if self.users is None:
            return table
        return fetch_rows(users.group, users.partition, table, self.users)

    def stored_factors(self, users: Ids, factors: Factors) -> Factors:
        """Collective. The same for vectors and biases."""
        if self.users is None:
            return factors
        table, rows = factors.fetch(users.group, users.partition, self.users)
        return table.take(rows)


class Scorer(ABC):
    """Scores items for rows of queries. It never communicates, so that lists can stream out."""

    @abstractmethod
    def score(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The score of each (row, item) pair, on the scale of `top_k`, so that models add up."""

    def top_k(self, rows: slice, allowed: CandidateFilter) -> Lists:
        """The best items of consecutive rows, among those that the rows' filter allows.

        This default scores every item. A kind that can rule most items out overrides it.
        """
        count, width = rows.stop - rows.start, allowed.left_out.width
        lists = Lists.empty(count, allowed.top)
        for start, stop in spans(count, _BLOCK_CELLS // width + 1):
            cells = allowed.block(start, stop).permitted()
            scores = self.score(cells.entry_rows(rows.start + start), cells.columns)
            scored = replace(cells, values=np.array(scores, np.float32))
            lists.heaps[start:stop] = to_lists(scored, allowed.top).heaps
        return lists
