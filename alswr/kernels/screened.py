"""Two blocks of dense rows meet by their codes, and only pairs that may enter a list are scored.

With e for what coding loses and w for the largest e / |y|, x·y exceeds the codes' product by at
most |y|·(e_x + w·(|x| + e_x)). The pairs that are left get the scores that `dense.py` would give.
"""

from functools import reduce
from operator import or_
from typing import Any

from alswr.kernels.codes import LOSS, NORM, SCALE, TERMS, products, smaller
from alswr.kernels.compiling import kernel
from alswr.kernels.dense import lowest_bit, offer_above
from alswr.kernels.shape import LANES
from alswr.kernels.tiles import PANEL, TILE_ROWS
from alswr.kernels.vector import Integer, Pointer, Value, Variable, at, loop, unrolled, when

BATCH = 8
SURVIVING = 48
"""Screening pays while at most one pair in so many is left."""
_VECTORS = range(0, PANEL, LANES)


@kernel
def list_survivors(left: Any, right: Any, rounding: float, pairs: Any, masks: Any) -> int:
    """List the (row, column) pairs that may reach either floor. Returns -1 if they are too many.

    Biases have been raised by their rounding, and the right's floors fill whole panels.
    """
    codes, terms, biases, floors = left
    panels, edges, worst_loss, their_floors = right
    words, count = codes.shape[1], 0
    for p in range(len(panels)):
        panel, edge = at(panels, p * PANEL * words), at(edges, p * PANEL * 4)
        theirs = panel, edge, at(their_floors, p * PANEL), worst_loss, rounding
        most = min(len(pairs) - BATCH, (p + 3) * PANEL * len(codes) // SURVIVING)
        for first in range(0, len(codes), TILE_ROWS):
            last = min(first + TILE_ROWS, len(codes)) - 1
            if not _tile(first, last, codes, words, terms, biases, floors, *theirs, masks):
                continue
            for row in range(first, last + 1):
                hits = masks[row - first]
                while hits:
                    if count == most:
                        return -1
                    pairs[count, 0], pairs[count, 1] = row, p * PANEL + lowest_bit(hits)
                    hits, count = hits & hits - 1, count + 1
    for spare in range(count, count + BATCH):
        pairs[spare, 0] = pairs[spare, 1] = 0
    return count


@kernel
def offer_pairs(left: Any, right: Any, pairs: Any, count: int, scores: Any) -> None:
    """Score each pair, and offer it to both rows' lists."""
    vectors, biases, floors, heaps, first_id = left
    their_vectors, their_biases, their_floors, their_heaps, their_first_id = right
    tables = vectors, biases, their_vectors, their_biases, vectors.shape[1]
    for start in range(0, count, BATCH):
        _score(at(pairs, 2 * start), *tables, scores)
        for n in range(min(BATCH, count - start)):
            row, column = pairs[start + n, 0], pairs[start + n, 1]
            offer_above(heaps, floors, row, scores[n], their_first_id + column)
            offer_above(their_heaps, their_floors, column, scores[n], first_id + row)


@unrolled
def _tile(
    first: Value,
    last: Value,
    codes: Pointer,
    words: Value,
    terms: Pointer,
    biases: Pointer,
    floors: Pointer,
    panel: Pointer,
    edge: Pointer,
    their_floors: Pointer,
    worst_loss: Value,
    rounding: Value,
    masks: Pointer,
) -> Integer:
    rows = [(first + r < last).choose(first + r, last) for r in range(TILE_ROWS)]
    reached = []
    for row, dots in zip(rows, products(rows, codes, words, panel, edge), strict=True):
        own, hits = terms + row * TERMS, []
        doubt = own[LOSS] + (worst_loss + rounding) * (own[NORM] + own[LOSS])
        for v, dot in zip(_VECTORS, dots, strict=True):
            most = edge.load(v) + biases[row] + edge.load(2 * PANEL + v) * doubt + dot * own[SCALE]
            hits.append(most >= smaller(their_floors.load(v), floors[row]))
        reached.append(hits)
    found = reduce(or_, (hit for hits in reached for hit in hits)).bits()
    with when(found > 0):
        for r, hits in enumerate(reached):
            bits = (hit.bits() * (1 << v) for v, hit in zip(_VECTORS, hits, strict=True))
            masks[r] = reduce(or_, bits)
    return found


@unrolled
def _score(
    pairs: Pointer,
    vectors: Pointer,
    biases: Pointer,
    their_vectors: Pointer,
    their_biases: Pointer,
    width: Value,
    scores: Pointer,
) -> None:
    """Each sum is one chain in the order of `tiles.py`, so several run side by side."""
    cells = [(pairs[2 * n], pairs[2 * n + 1]) for n in range(BATCH)]
    totals = [Variable(their_biases[column] + biases[row]) for row, column in cells]
    sides = [(vectors + row * width, their_vectors + column * width) for row, column in cells]
    for d in loop(0, width):
        for total, (mine, theirs) in zip(totals, sides, strict=True):
            total.value += theirs[d] * mine[d]
    for n, total in enumerate(totals):
        scores[n] = total.value
