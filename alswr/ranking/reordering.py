"""Exact lists under --boost and --max-per, from anything that gives its best under a mask."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.quotas import within_quotas
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.parallel.partition import spans

_GROWTH = 6
_LARGEST_FACTOR = 1e18


class FinishedLists(NamedTuple):
    """Finished lists, best first."""

    ids: np.ndarray
    """rows × top, with -1 in free places."""
    scores: np.ndarray
    from_model: np.ndarray
    """How many entries at the head of each list are the model's own."""


class Boosts(NamedTuple):
    """Items of one level share a factor and so keep their order, and each level's best suffice."""

    levels: np.ndarray
    """For each item, the place of its factor."""
    factors: np.ndarray

    @classmethod
    def of(cls, boosts: Sequence[tuple[np.ndarray, float]]) -> Boosts:
        """From masks and their factors. Those of an item in several masks multiply."""
        product = np.ones(len(boosts[0][0]))
        for mask, factor in boosts:
            product[mask] *= factor
        product = product.clip(1 / _LARGEST_FACTOR, _LARGEST_FACTOR).astype(np.float32)
        factors, levels = np.unique(product, return_inverse=True)
        return cls(levels.astype(np.min_scalar_type(len(factors))), factors)

    def best(self, among: Callable[[np.ndarray], Lists], allowed: np.ndarray | None) -> Lists:
        """A negative score is divided, so that a factor above 1 always lifts an item."""

        def of_level(level: int) -> Lists:
            mask, factor = self.levels == level, self.factors[level]
            ids, scores = among(mask if allowed is None else mask & allowed).best_first()
            return Lists.of(ids, np.where(scores > 0, scores * factor, scores / factor))

        return functools.reduce(Lists.merged, map(of_level, range(len(self.factors))))


class Quotas(NamedTuple):
    groups: SparseRows
    """For each item, the groups that it counts in. A group is one value of one field."""
    most: np.ndarray
    """For each group, how many of its items a list may have."""

    def applied(
        self, ranked: Callable[[np.ndarray, int], FinishedLists], rows: int, top: int, entries: int
    ) -> FinishedLists:
        """Going down each ranking, the first `top` items whose groups all still have room.

        `ranked` gives some rows' rankings to a depth, about `entries` entries at a time. Those
        that end before their lists are full are asked for again, deeper.
        """
        ids, scores = Lists.empty(rows, top).best_first()
        found = FinishedLists(ids, scores, np.zeros(rows, np.int64))
        pending, depth, room = np.arange(rows), top, self.most.copy()
        while len(pending):
            depth, unfinished = min(depth * _GROWTH, len(self.groups)), []
            for start, stop in spans(len(pending), entries // depth + 1):
                deep = ranked(own := pending[start:stop], depth)
                kept = np.full((len(own), top), -1)
                within_quotas(deep.ids, self.groups.starts, self.groups.columns, room, kept)
                is_kept, cells = kept >= 0, (np.arange(len(own))[:, None], kept)
                ids[own] = np.where(is_kept, deep.ids[cells], -1)
                scores[own] = np.where(is_kept, deep.scores[cells], -np.inf)
                found.from_model[own] = (is_kept & (kept < deep.from_model[:, None])).sum(1)
                unfinished.append(own[~is_kept[:, -1] & (deep.ids[:, -1] >= 0)])
            pending = np.concatenate(unfinished) if depth < len(self.groups) else pending[:0]
        return found


@dataclass(frozen=True)
class Limits(CandidateFilter):
    """With the rules on a list's order. Scorers need not know of them."""

    boosts: Boosts | None = None
    quotas: Quotas | None = None


def best_of(best: Callable[[CandidateFilter], Lists], limits: CandidateFilter) -> Lists:
    """What `best` gives, with any boosts that the limits have."""
    if not isinstance(limits, Limits) or limits.boosts is None:
        return best(limits)
    return limits.boosts.best(lambda mask: best(replace(limits, allowed=mask)), limits.allowed)
