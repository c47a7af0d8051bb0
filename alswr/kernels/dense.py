"""Dense products fused with the top-K, so that no block of scores reaches memory."""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.tiles import PANEL, TILE_ROWS, full_tile, one_score, single_tile, two_sided_tile
from alswr.kernels.topk import floor, offer
from alswr.kernels.vector import (
    at,
)

lowest_bit: Any = numbers.trailing_zeros


@routine
def _pack_lane(panel: Any, lane: int, vector: Any, width: int) -> None:
    for d in range(width):
        panel[d * PANEL + lane] = vector[d]


@kernel
def pack_panels(vectors: np.ndarray, order: np.ndarray, panels: np.ndarray) -> None:
    width = vectors.shape[1]
    for place in range(len(order)):
        panel = at(panels, place // PANEL * PANEL * width)
        _pack_lane(panel, place % PANEL, at(vectors, order[place] * width), width)


@routine
def _toggle(mask: Any, places: Any, columns: Any, start: int, stop: int) -> None:
    for entry in range(start, stop):
        place = np.int64(places[columns[entry]])
        if place >= 0:
            mask[place // PANEL] ^= 1 << place % PANEL


@routine
def _norm(vector: Any, width: int) -> float:
    """In float64, where squares neither overflow nor vanish."""
    total = 0.0
    for d in range(width):
        total += np.float64(vector[d]) * np.float64(vector[d])
    return np.sqrt(total)


@kernel
def scan_panels(table: Any, request: Any, heaps: np.ndarray, scratch: Any) -> None:
    """Offer each query the packed candidates, until bounds show that none of the rest can enter.

    The queries go through in blocks, each panel serving a whole block from the L1 cache. An
    empty `allowed` allows all.
    """
    panels, biases, ids, places, intercepts, slopes, knots, slack = table
    queries, offsets, starts, columns, allowed = request
    barred, active, floors, norms, ceilings, segments, scores, masks = scratch
    width, top, block = queries.shape[1], heaps.shape[1], len(barred)
    for first in range(0, len(queries), block):
        last = min(first + block, len(queries))
        count = last - first
        for q in range(first, last):
            active[q - first] = q
            floors[q], segments[q] = -np.inf, 0
            norms[q] = _norm(at(queries, q * width), width)
            ceilings[q] = offsets[q] + abs(offsets[q]) * slack
            for knot in range(1, len(knots)):
                segments[q] += knots[knot] < norms[q]
            _toggle(
                at(barred, (q - first) * len(panels)), places, columns, starts[q], starts[q + 1]
            )
        for p in range(len(panels)):
            before, count = count, 0
            for i in range(before):
                q = active[i]
                active[count] = q
                bound = intercepts[p, segments[q]] + slopes[p, segments[q]] * norms[q]
                count += ceilings[q] + bound >= floors[q]
            if count == 0:
                break
            panel, bias = at(panels, p * PANEL * width), at(biases, p * PANEL)
            done = 0
            while done < count:
                # A last tile that overhangs scores stale queries too, and those rows are ignored.
                rows, height = at(active, done), min(TILE_ROWS, count - done)
                if height > 2:
                    found = full_tile(
                        rows, queries, offsets, floors, panel, bias, width, scores, masks
                    )
                else:
                    height = 1
                    found = single_tile(
                        rows, queries, offsets, floors, panel, bias, width, scores, masks
                    )
                done += height
                for r in range(height if found else 0):
                    q, hits = rows[r], masks[r]
                    if hits:
                        hits &= ~np.int64(barred[q - first, p])
                        heap = at(heaps, q * top)
                        while hits:
                            lane = lowest_bit(hits)
                            hits &= hits - 1
                            candidate = ids[p * PANEL + lane]
                            if len(allowed) == 0 or allowed[candidate]:
                                offer(heap, top, scores[r, lane], candidate)
                        floors[q] = floor(heap)
        for q in range(first, last):
            _toggle(
                at(barred, (q - first) * len(panels)), places, columns, starts[q], starts[q + 1]
            )


@kernel
def score_listed(
    vectors: np.ndarray,
    biases: np.ndarray,
    queries: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    heaps: np.ndarray,
) -> None:
    """Offer each query only the candidates in its sparse row."""
    width, top = queries.shape[1], heaps.shape[1]
    for q in range(len(queries)):
        for entry in range(starts[q], starts[q + 1]):
            c = columns[entry]
            start = biases[c] + offsets[q]
            score = one_score(start, at(queries, q * width), at(vectors, c * width), width)
            if not np.isnan(score):
                offer(at(heaps, q * top), top, score, c)


@routine
def offer_above(heaps: Any, floors: Any, row: int, score: Any, candidate: int) -> None:
    if score >= floors[row]:
        heap = at(heaps, row * heaps.shape[1])
        offer(heap, heaps.shape[1], score, candidate)
        floors[row] = max(floors[row], floor(heap))


@kernel
def meet_blocks(left: Any, right: Any, scratch: Any) -> None:
    """Score each pair once, and offer it to both rows' lists. A block may meet itself."""
    vectors, biases, floors, heaps, first_id = left
    their_vectors, their_biases, their_floors, their_heaps, their_first_id = right
    panel, edge, scores, masks = scratch
    width, itself = vectors.shape[1], first_id == their_first_id
    bias, column_floors = at(edge, 0), at(edge, PANEL)
    for start in range(0, len(their_vectors), PANEL):
        lanes = min(PANEL, len(their_vectors) - start)
        for lane in range(lanes):
            _pack_lane(at(panel, 0), lane, at(their_vectors, (start + lane) * width), width)
            bias[lane], column_floors[lane] = their_biases[start + lane], their_floors[start + lane]
        for lane in range(lanes, PANEL):
            bias[lane] = np.nan
        rows = start + lanes if itself else len(vectors)
        for first in range(0, rows, TILE_ROWS):
            last = min(first + TILE_ROWS, rows) - 1
            if not two_sided_tile(
                first, last, vectors, biases, floors, panel, edge, width, scores, masks
            ):
                continue
            for row in range(first, last + 1):
                hits = masks[row - first]
                while hits:
                    lane = lowest_bit(hits)
                    hits &= hits - 1
                    column, score = start + lane, scores[row - first, lane]
                    if itself and column <= row:
                        continue
                    offer_above(heaps, floors, row, score, their_first_id + column)
                    offer_above(their_heaps, their_floors, column, score, first_id + row)
                    column_floors[lane] = their_floors[column]
