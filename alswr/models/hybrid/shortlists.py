"""Each hidden query's candidates, among which a blend's NDCG and its slope take milliseconds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alswr.data.cells import holds, marked
from alswr.kernels import blending
from alswr.kernels.product import Runs
from alswr.kernels.topk import Lists
from alswr.linalg.postings import runs
from alswr.models.hybrid.hiding import JUDGED_TOP, HeldOut
from alswr.parallel.partition import spans_by_work

SHORTLISTED = 3 * JUDGED_TOP
"""How many candidates each term names."""

_DISCOUNTS = np.append(1 / np.log2(np.arange(JUDGED_TOP) + 2), 0)
_RANKS = np.arange(2 * SHORTLISTED)
# The same curve with a rounded end, so that a hit just outside a list is drawn in.
_DISCOUNT_SLOPES = np.gradient(1 / np.log2(_RANKS + 2) / (1 + (_RANKS / JUDGED_TOP) ** 4))
_TIE_WIDTH = 0.02
"""Soft ranks that reach further reward any change that merely spreads the scores."""
_TASK_CELLS = 1 << 17


class Scaled(NamedTuple):
    """Scores of the candidates, to be multiplied by a scale for each query and for each item."""

    scores: np.ndarray
    by_query: np.ndarray
    by_item: np.ndarray


class Shortlists:
    """The union of some lists. It leaves out the queries that no blend of them could answer."""

    def __init__(self, held_out: HeldOut, lists: Sequence[Lists]) -> None:
        found = [own.entries() for own in lists]
        rows, items = (
            np.concatenate([getattr(own, name) for own in found]) for name in ("rows", "ids")
        )
        cells = marked(rows, items, held_out.size, held_out.wanted.width)
        places = np.arange(len(cells.columns)) - np.repeat(cells.starts[:-1], cells.counts)
        is_hit = holds(held_out.wanted, cells.entry_rows(), cells.columns)
        hits = replace(cells, columns=places.astype(np.int32)).where(is_hit)
        self.queries = np.flatnonzero(hits.counts)
        self._cells, self._hits = cells.take(self.queries), hits.take(self.queries)
        self.pairs = self.queries[self._cells.entry_rows()], self._cells.columns
        wanted = np.minimum(held_out.wanted.counts[self.queries], JUDGED_TOP)
        self._ideal, self._threads = _DISCOUNTS.cumsum()[wanted - 1], held_out.group.threads

    def summed(self, rest: np.ndarray, terms: Sequence[Scaled]) -> np.ndarray:
        totals = rest.copy()

        def add(rows: slice) -> None:
            for own in terms:
                blending.add_scaled(self._rows(own, rows), own.by_query[rows], own.by_item, totals)

        self._each_task(add)
        return totals

    def gains(self, totals: np.ndarray) -> np.ndarray:
        """Each query's NDCG."""
        gains, starts = np.empty(len(self.queries)), self._cells.starts
        self._each_task(
            lambda rows: blending.discounted_gains(
                starts[rows.start :], totals, runs(self._hits, rows), _DISCOUNTS, gains[rows]
            )
        )
        return gains / self._ideal

    def slopes(
        self, totals: np.ndarray, terms: Sequence[Scaled], features: np.ndarray
    ) -> np.ndarray:
        """By term, query and feature: how a smoothed NDCG follows the feature's coefficient in the
        logarithm of the term's scale. `features` has four for each item."""
        by_cell, starts = np.zeros_like(totals), self._cells.starts
        out = np.empty((len(terms), len(self.queries), features.shape[1]))

        def run(rows: slice) -> None:
            hits = runs(self._hits, rows)
            blending.add_gain_slopes(
                starts[rows.start :], totals, hits, _DISCOUNT_SLOPES, _TIE_WIDTH, by_cell
            )
            for own, sums in zip(terms, out, strict=True):
                blending.sum_features(
                    self._rows(own, rows), by_cell, own.by_item, features, sums[rows]
                )
                sums[rows] *= (own.by_query[rows] / self._ideal[rows])[:, None]

        self._each_task(run)
        return out

    def ranges(self, totals: np.ndarray) -> np.ndarray:
        """For each query, its best score less its worst."""
        if not len(starts := self._cells.starts[:-1]):
            return totals
        return np.maximum.reduceat(totals, starts) - np.minimum.reduceat(totals, starts)

    def _rows(self, term: Scaled, rows: slice) -> Runs:
        return runs(self._cells, rows)._replace(values=term.scores)

    def _each_task(self, function: Callable[[slice], None]) -> None:
        tasks = spans_by_work(self._cells.starts, _TASK_CELLS)
        self._threads.map(function, [slice(*span) for span in tasks])
