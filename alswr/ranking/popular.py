"""Popular items, for users the model knows nothing of and for lists that come up short."""

from dataclasses import replace
from functools import partial

import numpy as np

from alswr.data.cells import with_cells
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates
from alswr.parallel.threads import Threads
from alswr.ranking.reordering import FinishedLists, best_of


class Popular:
    """Ranks items by the share of users who have them. It is a model of biases alone."""

    def __init__(self, counts: np.ndarray, users: int) -> None:
        self._candidates = Candidates(np.zeros((len(counts), 1), np.float32), counts)
        self._users = max(users, 1)

    def completed(self, threads: Threads, lists: Lists, limits: CandidateFilter) -> FinishedLists:
        """The lists, with free places filled by the most popular items that the limits permit."""
        ids, scores = lists.best_first()
        if not scores[:, 0].all():
            # A zero vector, such as dislikes alone give, ties all items and so prefers none.
            ids[np.all((scores == 0) | (ids < 0), axis=1)] = -1
        from_model = (ids >= 0).sum(1)
        short = np.flatnonzero(from_model < lists.top)
        if len(short):
            own, taken = limits.take(short), from_model[short]
            rows, places = np.nonzero(ids[short] >= 0)
            if len(rows):
                own = replace(
                    own, left_out=with_cells(own.left_out, rows, ids[short[rows], places])
                )
            best = partial(self._candidates.best, threads, np.zeros((len(short), 1)))
            extra = best_of(best, own).entries()
            places = taken[extra.rows] + extra.ranks - 1
            fits = places < lists.top
            rows, shares = extra.rows[fits], extra.scores[fits] / self._users
            # Scores must still fall down a list, so shares are scaled to below the model's last.
            last = np.where(taken > 0, scores[short, taken - 1], 1)[rows]
            ids[short[rows], places[fits]] = extra.ids[fits]
            shares = np.where(taken[rows] > 0, np.minimum(shares, 1), shares)  # boosts pass 1
            scores[short[rows], places[fits]] = np.where(last > 0, last * shares, last + shares - 1)
        return FinishedLists(ids, scores, from_model)
