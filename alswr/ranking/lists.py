"""From a scorer's best to finished lists: boosted, filled with popular items, within quotas."""

from dataclasses import replace
from functools import partial

import numpy as np

from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.parallel.partition import offsets
from alswr.parallel.threads import Threads
from alswr.ranking.popular import Popular
from alswr.ranking.reordering import FinishedLists, Limits, best_of
from alswr.ranking.scorer import Scorer

_DEEP_ENTRIES = 1 << 14


class Ranker:
    """The scorer has a row for each user who is `known`, by default all. It never communicates."""

    def __init__(
        self, threads: Threads, scorer: Scorer, popular: Popular, known: np.ndarray | None = None
    ) -> None:
        self._threads, self._scorer, self._popular = threads, scorer, popular
        self._before = None if known is None or known.all() else offsets(known)

    def lists(self, first: int, limits: CandidateFilter) -> FinishedLists:
        """For the users from `first` on, one for each row of the limits."""
        if not isinstance(limits, Limits) or limits.quotas is None:
            return self._ranked(first, limits)

        def deeper(rows: np.ndarray, depth: int) -> FinishedLists:
            # A scorer takes consecutive rows.
            runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
            deep = replace(limits, top=depth)
            parts = [self._ranked(first + r[0], deep.block(r[0], r[-1] + 1)) for r in runs]
            return FinishedLists(*map(np.concatenate, zip(*parts, strict=True)))

        entries = _DEEP_ENTRIES * self._threads.count
        return limits.quotas.applied(deeper, len(limits.left_out), limits.top, entries)

    def _ranked(self, first: int, limits: CandidateFilter) -> FinishedLists:
        lists = best_of(partial(self._scored, int(first)), limits)
        return self._popular.completed(self._threads, lists, limits)

    def _scored(self, first: int, limits: CandidateFilter) -> Lists:
        count = len(limits.left_out)
        if count and self._before is None:
            return self._scorer.top_k(slice(first, first + count), limits)
        lists = Lists.empty(count, limits.top)
        if self._before is not None:
            before = self._before[first : first + count + 1]
            if len(places := np.flatnonzero(np.diff(before))):
                rows = slice(int(before[0]), int(before[-1]))
                lists.heaps[places] = self._scorer.top_k(rows, limits.take(places)).heaps
        return lists
