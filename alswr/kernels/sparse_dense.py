"""Sparse rows times a dense block, and their transpose times one. Dense rows fill whole vectors."""

import numpy as np
from llvmlite import ir
from numba import types

from alswr.kernels import vector
from alswr.kernels.cells import first_from
from alswr.kernels.compiling import kernel
from alswr.kernels.shape import CACHE_LINE_BYTES, LANES
from alswr.kernels.vector import Pointer, Value, Variable, at, loop, splat, strips, unrolled

_STRIP = 8
"""How many vectors of a dense row stay in registers."""
_AHEAD = 12


@kernel
def multiply(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray
) -> None:
    """out = A·dense."""
    width = dense.shape[1]
    for row in range(len(starts) - 1):
        entries = columns, values, starts[row], starts[row + 1], len(columns) - 1
        _gather(*entries, dense, width, at(out, row * width))


@kernel
def add_transposed(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dense: np.ndarray,
    low: int,
    high: int,
    out: np.ndarray,
) -> None:
    """out += Aᵀ·dense in the rows from `low` up to `high`. `out` is float32 or float64."""
    width = dense.shape[1]
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        if low > 0:
            start = first_from(columns, start, stop, low)
        if high < len(out):
            stop = first_from(columns, start, stop, high)
        _scatter(columns, values, start, stop, len(columns) - 1, at(dense, row * width), width, out)


def _prefetch(row: Pointer, strip: range) -> None:
    for line in range(0, strip.stop, CACHE_LINE_BYTES * 8 // row.dtype.bitwidth):
        row.prefetch(line)


def _upcoming(columns: Pointer, entry: Value, last: Value) -> Value:
    return columns[(entry + _AHEAD < last).choose(entry + _AHEAD, last)]


@unrolled
def _gather(
    columns: Pointer,
    values: Pointer,
    start: Value,
    stop: Value,
    last: Value,
    table: Pointer,
    width: Value,
    out: Pointer,
) -> None:
    for j, count in strips(width, _STRIP):
        strip = range(0, count * LANES, LANES)
        totals = [Variable(splat(0.0)) for _ in strip]
        for t in loop(start, stop):
            _prefetch(table + (_upcoming(columns, t, last) * width + j), strip)
            row = table + (columns[t] * width + j)
            for total, offset in zip(totals, strip, strict=True):
                total.value += row.load(offset) * values[t]
        for total, offset in zip(totals, strip, strict=True):
            out.store(j + offset, total.value)


@unrolled
def _scatter(
    columns: Pointer,
    values: Pointer,
    start: Value,
    stop: Value,
    last: Value,
    own: Pointer,
    width: Value,
    out: Pointer,
) -> None:
    for j, count in strips(width, _STRIP):
        strip = range(0, count * LANES, LANES)
        parts = [_like(out, own.load(j + offset)) for offset in strip]
        for t in loop(start, stop):
            _prefetch(out + (_upcoming(columns, t, last) * width + j), strip)
            row, value = out + (columns[t] * width + j), _like(out, splat(values[t]))
            for part, offset in zip(parts, strip, strict=True):
                before = Value(vector._builder.bitcast(row.load(offset).llvm, part.llvm.type))
                row.store(offset, before + part * value)


def _like(array: Pointer, floats: Value) -> Value:
    """The vector in the array's precision."""
    if array.dtype == types.float32:
        return floats
    return Value(vector._builder.fpext(floats.llvm, ir.VectorType(ir.DoubleType(), LANES)))
