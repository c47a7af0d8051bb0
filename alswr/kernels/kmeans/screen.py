"""Lower bounds on the squared distances from a few rows to one panel of centroids.

Rows and centroids are centred and coded, as float32 or as bytes with a scale s for each. With e for
the length of what coding loses, and w for the largest e / |c| of any centroid,

    |x − c|² ≥ |x|² + |c|² − 2·s_x·s_c·(code_x · code_c) − 2·|c|·(e_x + w·(|x| + e_x)).

Only pairs that the bound cannot rule out are measured, so coding never changes a result.
"""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features

from alswr.kernels import vector
from alswr.kernels.compiling import kernel
from alswr.kernels.shape import LANES
from alswr.kernels.tiles import PANEL, TILE_ROWS
from alswr.kernels.vector import Float, Integer, Pointer, Value, Variable, at, loop, splat, unrolled

_FEATURES = getattr(config, "CPU_FEATURES", None)
HAS_BYTE_PRODUCT = LANES == 16 and "+avx512vnni" in (
    get_host_cpu_features() if _FEATURES is None else _FEATURES
)
SQUARE, SCALE, LOSS, NORM, TERMS = range(5)
"""The terms of a coded vector. Its square is lowered by more than float32's sums can be off."""
BYTE_ZERO = 128
"""Rows are coded as unsigned bytes, since the instruction takes one side so."""

_VECTORS = range(0, PANEL, LANES)
_INTEGERS, _FLOATS = (ir.VectorType(kind, LANES) for kind in (ir.IntType(32), ir.FloatType()))


@kernel
def encode(
    rows: np.ndarray, centre: np.ndarray, codes: np.ndarray, terms: np.ndarray, scratch: np.ndarray
) -> None:
    """`codes` are float32, or int32 with four bytes each. `scratch` is a padded row of zeros."""
    width = rows.shape[1]
    for r in range(len(rows)):
        row, own = at(rows, r * width), at(terms, r * TERMS)
        for j in range(width):
            at(scratch, 0)[j] = row[j] - at(centre, 0)[j]
        _encode(scratch, len(scratch), at(codes, r * codes.shape[1]), codes.shape[1], own)
        own[SQUARE] *= np.float32(1 - (width + 32) * 2.0**-22)


@unrolled
def _encode(row: Pointer, length: Value, codes: Pointer, words: Value, terms: Pointer) -> None:
    squares, losses, largest = (Variable(splat(own)) for own in (0.0, 0.0, 2.0**-100))
    for j in loop(0, length, LANES):
        squares.value += row.load(j) * row.load(j)
        largest.value = larger(row.load(j).call("fabs"), largest.value)
    scale = splat(1.0).lane(0)
    if codes.dtype == types.float32:
        for j in loop(0, words):
            codes[j] = row[j]
    else:
        scale = _across(larger, largest.value) / 127
        inverse, build = splat(1.0) / scale, vector._builder
        for word in loop(0, words, LANES // 4):
            steps = (row.load(word * 4) * inverse).call("rint")
            lost = row.load(word * 4) - steps * scale
            losses.value += lost * lost
            whole = build.fptosi((steps + BYTE_ZERO).llvm, _INTEGERS)
            codes.store(word, Value(build.trunc(whole, ir.VectorType(ir.IntType(8), LANES))))
    terms[SQUARE], terms[SCALE] = squares.value.sum(), scale
    terms[LOSS], terms[NORM] = losses.value.sum().call("sqrt"), terms[SQUARE].call("sqrt")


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
    starts = [edge.load(3 * PANEL + v) for v in _VECTORS]
    if is_bytes:
        starts = [Value(vector._builder.bitcast(own.llvm, _INTEGERS)) for own in starts]
    totals = [[Variable(own) for own in starts] for _ in numbers]
    sources = [codes + number * words for number in numbers]
    for d in loop(0, words):
        columns = [panel.load(d * PANEL + v) for v in _VECTORS]
        for source, sums in zip(sources, totals, strict=True):
            factor = _integers(source[d]) if is_bytes else splat(source[d])
            for column, total in zip(columns, sums, strict=True):
                if is_bytes:
                    operands = [total.value.llvm, factor.llvm, column.llvm]
                    name = "llvm.x86.avx512.vpdpbusd.512"
                    total.value = Value(vector._call(name, _INTEGERS, operands))
                else:
                    total.value += column * factor
    for r, (number, sums) in enumerate(zip(numbers, totals, strict=True)):
        own, skipped, bounds = terms + number * TERMS, _integers(hidden[number] - first), []
        doubt, scale = (own[LOSS] + worst_loss * (own[NORM] + own[LOSS])) * -2, own[SCALE] * -2
        for v, total in zip(_VECTORS, sums, strict=True):
            dots, low = total.value, edge.load(v)
            if is_bytes:
                dots = Value(vector._builder.sitofp(dots.llvm, _FLOATS)) * edge.load(PANEL + v)
                low += edge.load(2 * PANEL + v) * doubt
            bounds.append(_without(low + dots * scale, v, skipped))
        for v, low in zip(_VECTORS, bounds, strict=True):
            lows.store(r * PANEL + v, low)
        least[r] = _across(smaller, reduce(smaller, bounds))


@unrolled
def take_least(lows: Pointer, least: Pointer) -> Integer:
    """The lane of one row's least bound, which is then struck out."""
    bounds = [lows.load(v) for v in _VECTORS]
    masks = [(splat(least[0]) >= low).bits() for low in bounds]
    found = reduce(or_, (mask * (1 << v) for v, mask in zip(_VECTORS, masks, strict=True)))
    lane = Value(vector._builder.cttz(found.llvm, ir.IntType(1)(1)))
    bounds = [_without(low, v, _integers(lane)) for v, low in zip(_VECTORS, bounds, strict=True)]
    for v, low in zip(_VECTORS, bounds, strict=True):
        lows.store(v, low)
    least[0] = _across(smaller, reduce(smaller, bounds))
    return lane


@unrolled
def square_distance(left: Pointer, right: Pointer, width: Value) -> Float:
    """From differences, which do not cancel as products do."""
    lanes = Variable(splat(0.0))
    whole = Value(vector._builder.and_(width.llvm, width.llvm.type(-LANES)))
    for j in loop(0, whole, LANES):
        gap = left.load(j) - right.load(j)
        lanes.value += gap * gap
    total = Variable(_across(Value.__add__, lanes.value))
    for j in loop(whole, width):
        gap = left[j] - right[j]
        total.value += gap * gap
    return total.value


def _integers(number: Value) -> Value:
    return splat(Value(vector._builder.trunc(number.llvm, ir.IntType(32))))


def _without(bounds: Value, first_lane: int, lane: Value) -> Value:
    lanes = Value(_INTEGERS(list(range(first_lane, first_lane + LANES))))
    return lanes._compare("==", lane).choose(splat(np.inf), bounds)


def smaller(left: Value, right: Value) -> Value:
    return (left < right).choose(left, right)


def larger(left: Value, right: Value) -> Value:
    return (left > right).choose(left, right)


def _across(combine: Any, lanes: Value) -> Value:
    while half := lanes.llvm.type.count // 2:
        lanes = combine(*(lanes.shuffle(lanes, range(own, own + half)) for own in (0, half)))
    return lanes.lane(0)
