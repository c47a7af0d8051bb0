"""Vectors coded as bytes with a scale, whose products are four times as quick as those of floats.

Each keeps the length of what coding lost, so that a product of codes bounds the true one.

AVX-512's VNNI adds four products to a 32-bit sum. AVX2 adds two to each 16-bit half of it. Those
halves may wrap round on the way, so the codes are made small enough for their final values to fit.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from alswr.kernels import vector
from alswr.kernels.compiling import kernel
from alswr.kernels.shape import LANES, cpu_features
from alswr.kernels.tiles import PANEL
from alswr.kernels.vector import Pointer, Value, Variable, at, loop, splat, unrolled

HAS_BYTE_PRODUCT = {16: "+avx512vnni", 8: "+avx2"}.get(LANES) in cpu_features()
SUM_BITS = 32 if LANES == 16 else 16
SQUARE, SCALE, LOSS, NORM, TERMS = range(5)
"""The terms of a coded vector. Its square is lowered by more than float32's sums can be off."""
BYTE_ZERO = 128
"""Rows are coded as unsigned bytes, since the instruction takes one side so."""
# Two products must not saturate 16 bits: 2·(128 + 79)·79 < 2¹⁵.
_LARGEST_CODE = 127 if SUM_BITS == 32 else 79
# By Cauchy and Schwarz, the product of two halves of this length is under 2¹⁵.
_LONGEST_HALF = 180.9

_VECTORS = range(0, PANEL, LANES)
INTEGERS, _FLOATS = (ir.VectorType(kind, LANES) for kind in (ir.IntType(32), ir.FloatType()))
_SUMS, _BYTES = (ir.VectorType(ir.IntType(bits), LANES * 32 // bits) for bits in (SUM_BITS, 8))
_ONES = _SUMS([1] * _SUMS.count)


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
        scale = across(larger, largest.value) / _LARGEST_CODE
        if SUM_BITS == 16:
            scale = larger(scale, _scale_for_halves(squares.value, length))
        inverse, build = splat(1.0) / scale, vector._builder
        for word in loop(0, words, LANES // 4):
            steps = (row.load(word * 4) * inverse).call("rint")
            lost = row.load(word * 4) - steps * scale
            losses.value += lost * lost
            whole = build.fptosi((steps + BYTE_ZERO).llvm, INTEGERS)
            codes.store(word, Value(build.trunc(whole, ir.VectorType(ir.IntType(8), LANES))))
    terms[SQUARE], terms[SCALE] = squares.value.sum(), scale
    terms[LOSS], terms[NORM] = losses.value.sum().call("sqrt"), terms[SQUARE].call("sqrt")


def _scale_for_halves(squares: Value, length: Value) -> Value:
    """The least at which neither half is too long, if every code is rounded away from zero."""
    halves = (squares.shuffle(squares, [n, n + 1, n + 4, n + 5]).sum() for n in (0, 2))
    count = Value(vector._builder.sitofp(length.llvm, ir.FloatType())) / 2
    return larger(*halves).call("sqrt") / (count.call("sqrt") * -0.5 + _LONGEST_HALF)


def products(
    numbers: list[Value], codes: Pointer, words: Value, panel: Pointer, edge: Pointer
) -> list[list[Value]]:
    """These rows' codes times a panel's, with the panel's scales but without the rows'.

    `edge` has a panel's length each of: a number of the caller's, scales, norms, and sums' starts.
    """
    is_bytes = codes.dtype != types.float32
    starts = [edge.load(3 * PANEL + v) for v in _VECTORS]
    if is_bytes:
        starts = [Value(vector._builder.bitcast(own.llvm, _SUMS)) for own in starts]
    totals = [[Variable(own) for own in starts] for _ in numbers]
    sources = [codes + number * words for number in numbers]
    for d in loop(0, words):
        columns = [panel.load(d * PANEL + v) for v in _VECTORS]
        for source, sums in zip(sources, totals, strict=True):
            factor = integers(source[d]) if is_bytes else splat(source[d])
            for column, total in zip(columns, sums, strict=True):
                if is_bytes:
                    total.value = _plus_products(total.value, factor, column)
                else:
                    total.value += column * factor

    def scaled(total: Value, v: int) -> Value:
        if not is_bytes:
            return total
        if SUM_BITS == 16:
            total = Value(vector._call("llvm.x86.avx2.pmadd.wd", INTEGERS, [total.llvm, _ONES]))
        return Value(vector._builder.sitofp(total.llvm, _FLOATS)) * edge.load(PANEL + v)

    return [
        [scaled(own.value, v) for v, own in zip(_VECTORS, sums, strict=True)] for sums in totals
    ]


def _plus_products(total: Value, unsigned: Value, signed: Value) -> Value:
    if SUM_BITS == 32:
        operands = [total.llvm, unsigned.llvm, signed.llvm]
        return Value(vector._call("llvm.x86.avx512.vpdpbusd.512", INTEGERS, operands))
    operands = [vector._builder.bitcast(own.llvm, _BYTES) for own in (unsigned, signed)]
    return total + Value(vector._call("llvm.x86.avx2.pmadd.ub.sw", _SUMS, operands))


def integers(number: Value) -> Value:
    return splat(Value(vector._builder.trunc(number.llvm, ir.IntType(32))))


def smaller(left: Value, right: Value) -> Value:
    return (left < right).choose(left, right)


def larger(left: Value, right: Value) -> Value:
    return (left > right).choose(left, right)


def across(combine: Any, lanes: Value) -> Value:
    while half := lanes.llvm.type.count // 2:
        lanes = combine(*(lanes.shuffle(lanes, range(own, own + half)) for own in (0, half)))
    return lanes.lane(0)
