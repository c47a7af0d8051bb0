"""Scores of a few queries against one panel of candidates, computed in registers.

A panel has one candidate a lane. Every path adds a score's terms in one order,
(offset + bias) + q₀c₀ + q₁c₁ + ..., so grouping cannot change a score. A NaN bias fails every
comparison, which hides that candidate.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from alswr.kernels.shape import LANES, SHAPE
from alswr.kernels.vector import (
    Float,
    Integer,
    Pointer,
    Value,
    Variable,
    loop,
    splat,
    unrolled,
    when,
)

# Three quarters of the registers hold sums, and the rest one row of the panel and a query's value.
TILE_ROWS = 6
PANEL = LANES * SHAPE.registers // 8
PANEL_MASK = {64: np.int64, 16: np.uint16}[PANEL]
"""An integer type with one bit for each candidate of a panel."""
_VECTORS = range(0, PANEL, LANES)


def _emit_tile(
    rows: list[Value],
    queries: Pointer,
    offsets: Pointer,
    panel: Pointer,
    biases: Pointer,
    width: Value,
    floor_of: Callable[[Value, int], Value],
    scores: Pointer,
    masks: Pointer,
) -> Value:
    """Zero if no score reaches its floor. Else stores the scores, and masks of those that do."""
    totals = [[Variable(biases.load(v) + offsets[row]) for v in _VECTORS] for row in rows]
    sources = [queries + row * width for row in rows]
    for d in loop(0, width):
        columns = [panel.load(d * PANEL + v) for v in _VECTORS]
        for source, sums in zip(sources, totals, strict=True):
            factor = splat(source[d])
            for column, total in zip(columns, sums, strict=True):
                total.value += column * factor
    reached = [
        [total.value >= floor_of(row, v) for v, total in zip(_VECTORS, sums, strict=True)]
        for row, sums in zip(rows, totals, strict=True)
    ]
    found = reduce(or_, (hit for hits in reached for hit in hits)).bits()
    with when(found > 0):
        for r, (sums, hits) in enumerate(zip(totals, reached, strict=True)):
            for v, total in zip(_VECTORS, sums, strict=True):
                scores.store(r * PANEL + v, total.value)
            bits = (hit.bits() * (1 << v) for v, hit in zip(_VECTORS, hits, strict=True))
            masks[r] = reduce(or_, bits)
    return found


def _one_sided_tile(height: int) -> Callable[..., Any]:
    def tile(
        rows: Pointer,
        queries: Pointer,
        offsets: Pointer,
        floors: Pointer,
        panel: Pointer,
        biases: Pointer,
        width: Value,
        scores: Pointer,
        masks: Pointer,
    ) -> Integer:
        return _emit_tile(
            [rows[r] for r in range(height)],
            *(queries, offsets, panel, biases, width),
            lambda row, _: floors[row],
            *(scores, masks),
        )

    return unrolled(tile)


full_tile, single_tile = _one_sided_tile(TILE_ROWS), _one_sided_tile(1)


@unrolled
def two_sided_tile(
    first: Value,
    last: Value,
    queries: Pointer,
    offsets: Pointer,
    floors: Pointer,
    panel: Pointer,
    edge: Pointer,
    width: Value,
    scores: Pointer,
    masks: Pointer,
) -> Integer:
    """`edge` holds the panel's biases, and then its candidates' own floors."""

    def lower_floor(row: Value, v: int) -> Value:
        theirs = edge.load(PANEL + v)
        return (theirs < floors[row]).choose(theirs, floors[row])

    rows = [(first + r < last).choose(first + r, last) for r in range(TILE_ROWS)]
    return _emit_tile(rows, queries, offsets, panel, edge, width, lower_floor, scores, masks)


@unrolled
def one_score(start: Value, query: Pointer, candidate: Pointer, width: Value) -> Float:
    total = Variable(start)
    for d in loop(0, width):
        total.value += candidate[d] * query[d]
    return total.value
