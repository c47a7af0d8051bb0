"""Lower bounds on the squared distances from a few rows to one panel of centroids.

Rows and centroids are centred and coded, as float32 or as bytes with a scale s for each. With e for
the length of what coding loses, and w for the largest e / |c| of any centroid,

    |x − c|² ≥ |x|² + |c|² − 2·s_x·s_c·(code_x · code_c) − 2·|c|·(e_x + w·(|x| + e_x)).

Only pairs that the bound cannot rule out are measured, so coding never changes a result.
"""

from functools import reduce
from operator import or_

import numpy as np
from llvmlite import ir
from numba import types

from alswr.kernels import vector
from alswr.kernels.codes import (
    INTEGERS,
    LOSS,
    NORM,
    SCALE,
    TERMS,
    across,
    integers,
    products,
    smaller,
)
from alswr.kernels.shape import LANES
from alswr.kernels.tiles import PANEL, TILE_ROWS
from alswr.kernels.vector import Float, Integer, Pointer, Value, Variable, loop, splat, unrolled

_VECTORS = range(0, PANEL, LANES)


@unrolled
def tile(
    rows: Pointer,
    codes: Pointer,
    terms: Pointer,
    words: Value,
    hidden: Pointer,
    first: Value,
    panel: Pointer,
    edge: Pointer,
    worst_loss: Value,
    lows: Pointer,
    least: Pointer,
) -> None:
    """Store each row's bounds, less its own square, and the least of them.

    The panel starts at place `first`, and a row skips the place that is `hidden` from it. `edge`
    has the centroids' squares, scales and norms, and the start of their sums.
    """
    numbers, is_bytes = [rows[r] for r in range(TILE_ROWS)], codes.dtype != types.float32
    totals = products(numbers, codes, words, panel, edge)
    for r, (number, sums) in enumerate(zip(numbers, totals, strict=True)):
        own, skipped, bounds = terms + number * TERMS, integers(hidden[number] - first), []
        doubt, scale = (own[LOSS] + worst_loss * (own[NORM] + own[LOSS])) * -2, own[SCALE] * -2
        for v, dots in zip(_VECTORS, sums, strict=True):
            low = edge.load(v)
            if is_bytes:
                low += edge.load(2 * PANEL + v) * doubt
            bounds.append(_without(low + dots * scale, v, skipped))
        for v, low in zip(_VECTORS, bounds, strict=True):
            lows.store(r * PANEL + v, low)
        least[r] = across(smaller, reduce(smaller, bounds))


@unrolled
def take_least(lows: Pointer, least: Pointer) -> Integer:
    """The lane of one row's least bound, which is then struck out."""
    bounds = [lows.load(v) for v in _VECTORS]
    masks = [(splat(least[0]) >= low).bits() for low in bounds]
    found = reduce(or_, (mask * (1 << v) for v, mask in zip(_VECTORS, masks, strict=True)))
    lane = Value(vector._builder.cttz(found.llvm, ir.IntType(1)(1)))
    bounds = [_without(low, v, integers(lane)) for v, low in zip(_VECTORS, bounds, strict=True)]
    for v, low in zip(_VECTORS, bounds, strict=True):
        lows.store(v, low)
    least[0] = across(smaller, reduce(smaller, bounds))
    return lane


@unrolled
def square_distance(left: Pointer, right: Pointer, width: Value) -> Float:
    """From differences, which do not cancel as products do."""
    lanes = Variable(splat(0.0))
    whole = Value(vector._builder.and_(width.llvm, width.llvm.type(-LANES)))
    for j in loop(0, whole, LANES):
        gap = left.load(j) - right.load(j)
        lanes.value += gap * gap
    total = Variable(across(Value.__add__, lanes.value))
    for j in loop(whole, width):
        gap = left[j] - right[j]
        total.value += gap * gap
    return total.value


def _without(bounds: Value, first_lane: int, lane: Value) -> Value:
    lanes = Value(INTEGERS(list(range(first_lane, first_lane + LANES))))
    return lanes._compare("==", lane).choose(splat(np.inf), bounds)
