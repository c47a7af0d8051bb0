"""The exact best candidates of each query by offset + bias + query · candidate."""

from collections.abc import Callable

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
_KNOTS = np.array([0, 0.25, 0.5, 0.7, 1, 1.4, 2, 4])


class Candidates:
    """Vectors, packed once for any number of queries. Ids are row numbers.

    They are sorted by how high they can score, so a query stops once its list beats
    bias + |query| |candidate| for all the rest. One whose bias is NaN is never listed.
    """

    def __init__(self, vectors: np.ndarray, biases: np.ndarray | None = None) -> None:
        self.vectors = _floats(vectors)
        self.biases = np.zeros(len(vectors), np.float32) if biases is None else _floats(biases)
        # Rounding may lift a float32 sum above its true bound by this share of its terms.
        self._slack = (self.vectors.shape[1] + 4) * 2.0**-22
        ids = np.flatnonzero(~np.isnan(self.biases))
        norms = row_norms(self.vectors)[ids]
        # Queries are taken to be about as long as candidates. Any order gives the same lists.
        typical = norms.mean() if norms.any() else 1.0
        order = np.argsort(-(self.biases[ids] + typical * norms))
        self._ids = ids[order].astype(np.int32)
        self._places = np.full(len(vectors), -1, np.int32)
        self._places[self._ids] = np.arange(len(ids), dtype=np.int32)
        self._panels = aligned_zeros(padded(len(ids), PANEL) // PANEL, vectors.shape[1], PANEL)
        dense.pack_panels(self.vectors, self._ids, self._panels)
        self._packed_biases = aligned_zeros(len(self._panels) * PANEL)
        self._packed_biases[: len(ids)] = self.biases[self._ids]
        self._packed_biases[len(ids) :] = np.nan
        self._knots = typical * _KNOTS
        lifted = self._lifted(self.biases[self._ids]), self._lifted(norms[order])
        self._bounds = _bounds(*lifted, self._knots)

    def best(
        self,
        threads: Threads,
        queries: np.ndarray,
        limits: CandidateFilter,
        offsets: np.ndarray | None = None,
    ) -> Lists:
        """Each query's list. `offsets` are added to all of a query's scores."""
        added = np.zeros(len(queries), np.float32) if offsets is None else _floats(offsets)
        fill = self._listed() if limits.only is not None else self._scanning(limits, len(queries))
        longest = max(TILE_ROWS, min(4096, _TASK_PRODUCTS // max(1, self.vectors.size)))
        lists = Lists.empty(len(queries), limits.top)

        def run(span: tuple[int, int]) -> None:
            rows = slice(*span)
            fill(_floats(queries[rows]), added[rows], limits.block(*span), lists.heaps[rows])

        share = max(len(lists) // (4 * threads.count) + 1, _QUERY_BLOCK)
        threads.map(run, spans(len(lists), padded(min(longest, share), TILE_ROWS)))
        return lists

    def _listed(self) -> Callable[..., None]:
        def fill(
            queries: np.ndarray, offsets: np.ndarray, limits: CandidateFilter, heaps: np.ndarray
        ) -> None:
            rows = limits.permitted()
            dense.score_listed(
                self.vectors, self.biases, queries, offsets, rows.starts, rows.columns, heaps
            )

        return fill

    def _scanning(self, limits: CandidateFilter, query_count: int) -> Callable[..., None]:
        biases = self._packed_biases
        if limits.allowed is not None:
            # Packing again costs about as much as scanning for some hundreds of queries.
            if query_count * np.count_nonzero(~limits.allowed) > 500 * len(self.vectors):
                narrowed = Candidates(self.vectors, np.where(limits.allowed, self.biases, np.nan))
                return narrowed._scanning(CandidateFilter(limits.top, limits.left_out), query_count)
            biases = biases.copy()
            biases[: len(self._ids)][~limits.allowed[self._ids]] = np.nan
        table = (self._panels, biases, self._ids, self._places, *self._bounds)

        def fill(
            queries: np.ndarray, offsets: np.ndarray, limits: CandidateFilter, heaps: np.ndarray
        ) -> None:
            rows, norms = limits.left_out, row_norms(queries)
            sizes = norms, self._knots[1:].searchsorted(norms), self._lifted(offsets)
            request = (queries, offsets, *sizes, rows.starts, rows.columns)
            block = min(len(queries), _QUERY_BLOCK, _MASK_BITS // (len(biases) + 1) + TILE_ROWS)
            scratch = (
                np.zeros((block, len(self._panels)), PANEL_MASK),
                np.zeros(block + TILE_ROWS, np.int64),
                np.empty(len(queries), np.float32),
                *tile_scratch(),
            )
            dense.scan_panels(table, request, heaps, scratch)

        return fill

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


def _floats(values: np.ndarray) -> np.ndarray:
    """Kernels are compiled for one kind of array: read-only ones would compile again."""
    values = np.ascontiguousarray(values, np.float32)
    return values if values.flags.writeable else values.copy()
