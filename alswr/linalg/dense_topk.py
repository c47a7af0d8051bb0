"""The exact best candidates of each query by offset + bias + query · candidate."""

from dataclasses import replace

import numpy as np

from alswr.kernels import dense
from alswr.kernels.shape import aligned_zeros, padded
from alswr.kernels.tiles import PANEL, PANEL_MASK, TILE_ROWS
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.parallel.partition import spans
from alswr.parallel.threads import Threads

_QUERY_BLOCK = 16 * TILE_ROWS
_MASK_BITS = 1 << 27
_TASK_PRODUCTS = 1 << 32
# Packing again costs about as much as scanning for so many queries.
_REPACKING_QUERIES = 500
_ALL = np.zeros(0, bool)
_KNOTS = np.array([0, 0.25, 0.5, 0.7, 1, 1.4, 2, 4])


class Candidates:
    """Vectors, packed once for any number of queries. Ids are row numbers.

    They are sorted by how high they can score, so a query stops once its list beats
    bias + |query| |candidate| for all the rest. One whose bias is NaN is never listed.
    """

    def __init__(self, vectors: np.ndarray, biases: np.ndarray | None = None) -> None:
        self.vectors = _plain(vectors)
        self.biases = np.zeros(len(vectors), np.float32) if biases is None else _plain(biases)
        # Rounding may lift a float32 sum above its true bound by this share of its terms.
        self._slack = (self.vectors.shape[1] + 4) * 2.0**-22
        ids = np.flatnonzero(~np.isnan(self.biases))
        norms = row_norms(self.vectors)[ids]
        # Queries are taken to be about as long as candidates. Any order gives the same lists.
        typical = norms.mean() if norms.any() else 1.0
        order = np.argsort(-(self.biases[ids] + typical * norms))
        ids, knots = ids[order].astype(np.int32), typical * _KNOTS
        places = np.full(len(vectors), -1, np.int32)
        places[ids] = np.arange(len(ids), dtype=np.int32)
        panels = aligned_zeros(padded(len(ids), PANEL) // PANEL, vectors.shape[1], PANEL)
        dense.pack_panels(self.vectors, ids, panels)
        packed_biases = aligned_zeros(len(panels) * PANEL)
        packed_biases[: len(ids)], packed_biases[len(ids) :] = self.biases[ids], np.nan
        bounds = _bounds(self._lifted(self.biases[ids]), self._lifted(norms[order]), knots)
        self._table = panels, packed_biases, ids, places, *bounds, knots, self._slack

    def best(
        self,
        threads: Threads,
        queries: np.ndarray,
        limits: CandidateFilter,
        offsets: np.ndarray | None = None,
    ) -> Lists:
        """Each query's list. `offsets` are added to all of a query's scores."""
        count, allowed = len(queries), limits.allowed
        if limits.only is None and allowed is not None and count > _REPACKING_QUERIES:
            barred = len(allowed) - np.count_nonzero(allowed)
            if count * barred > _REPACKING_QUERIES * len(allowed):
                narrowed = Candidates(self.vectors, np.where(allowed, self.biases, np.nan))
                return narrowed.best(threads, queries, replace(limits, allowed=None), offsets)
        added = np.zeros(count, np.float32) if offsets is None else _plain(offsets)
        fill = self._scan if limits.only is None else self._score_listed
        longest = max(TILE_ROWS, min(4096, _TASK_PRODUCTS // max(1, self.vectors.size)))
        step = padded(min(longest, max(count // (4 * threads.count) + 1, _QUERY_BLOCK)), TILE_ROWS)
        lists = Lists.empty(count, limits.top)

        def run(span: tuple[int, int]) -> None:
            rows = slice(*span)
            fill(_plain(queries[rows]), added[rows], limits.block(*span), lists.heaps[rows])

        if 0 < count <= step:
            fill(_plain(queries), added, limits, lists.heaps)
        else:
            threads.map(run, spans(count, step))
        return lists

    def _score_listed(
        self, queries: np.ndarray, offsets: np.ndarray, limits: CandidateFilter, heaps: np.ndarray
    ) -> None:
        rows = limits.permitted()
        dense.score_listed(
            self.vectors, self.biases, queries, offsets, rows.starts, rows.columns, heaps
        )

    def _scan(
        self, queries: np.ndarray, offsets: np.ndarray, limits: CandidateFilter, heaps: np.ndarray
    ) -> None:
        count, panels, rows = len(queries), len(self._table[0]), limits.left_out
        allowed = _ALL if limits.allowed is None else _plain(limits.allowed, bool)
        block = min(count, _QUERY_BLOCK, _MASK_BITS // (panels * PANEL + 1) + TILE_ROWS)
        scratch = (
            np.zeros((block, panels), PANEL_MASK),
            np.zeros(block + TILE_ROWS, np.int64),
            np.empty(count, np.float32),
            np.empty(count),
            np.empty(count),
            np.empty(count, np.int64),
            *tile_scratch(),
        )
        request = queries, offsets, rows.starts, rows.columns, allowed
        dense.scan_panels(self._table, request, heaps, scratch)

    def _lifted(self, terms: np.ndarray) -> np.ndarray:
        return terms + np.abs(terms, dtype=np.float64) * self._slack


def row_norms(vectors: np.ndarray) -> np.ndarray:
    """In float64, where squares neither overflow nor vanish."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


def tile_scratch() -> tuple[np.ndarray, np.ndarray]:
    """Room for one tile's scores and masks."""
    return np.empty((TILE_ROWS, PANEL), np.float32), np.empty(TILE_ROWS, np.int64)


def _bounds(
    biases: np.ndarray, norms: np.ndarray, knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lines in the query's norm t that no candidate from a panel onward can score above.

    The highest bias + t · norm is convex in t, so it lies under its chords between the knots.
    Returns their intercepts and slopes, panels × knots.
    """

    def most_onward(values: np.ndarray) -> np.ndarray:
        in_panel = np.maximum.reduceat(values, np.arange(0, len(values), PANEL))
        return np.maximum.accumulate(in_panel[::-1])[::-1]

    heights = np.column_stack([most_onward(biases + knot * norms) for knot in knots])
    slopes = np.column_stack([np.diff(heights) / np.diff(knots), most_onward(norms)])
    return np.ascontiguousarray(heights - slopes * knots), np.ascontiguousarray(slopes)


def _plain(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Kernels are compiled for one kind of array: read-only ones would compile again."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.writeable else values.copy()
