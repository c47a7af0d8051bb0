"""Products for a ridge regression whose weights lie on a sparse support of inputs × targets.

Each call covers one range of targets, so threads share nothing that they write. Sums over users are
float64, whose rounding to float32 hides the order in which they were taken.
"""

from typing import Any, NamedTuple

import numpy as np

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.precision import converted, load
from alswr.kernels.product import Runs
from alswr.kernels.vector import Pointer, Value, at, loop, unrolled

_BATCH = 8


class Span(NamedTuple):
    """For each input, its cells whose targets are from `low` up to `high`."""

    begins: np.ndarray
    ends: np.ndarray
    targets: np.ndarray
    low: int
    high: int


@kernel
def add_gram_product(
    rows: Runs, span: Span, weights: np.ndarray, scores: np.ndarray, out: np.ndarray
) -> None:
    """out += Xᵀ(X·W) on the support. `scores` has a zero for each target, before and after."""
    sums, columns, last = at(scores, 0), at(rows.columns, 0), len(rows.columns) - 1
    for row in range(len(rows.starts)):
        terms = 0
        for entry in range(rows.starts[row], rows.stops[row]):
            ahead = at(span.begins, 0)[columns[min(entry + 2, last)]]
            _prefetch(at(span.targets, ahead), at(weights, ahead))
            begin, value = at(span.begins, 0)[columns[entry]], at(rows.values, 0)[entry]
            count = at(span.ends, 0)[columns[entry]] - begin
            _scatter(sums, at(span.targets, begin), at(weights, begin), count, value)
            terms += count
        _add_outer(rows, row, span, sums, out)
        if 16 * terms > span.high - span.low:
            for target in range(span.low, span.high):
                sums[target] = 0
            continue
        for entry in range(rows.starts[row], rows.stops[row]):
            for cell in range(span.begins[columns[entry]], span.ends[columns[entry]]):
                sums[at(span.targets, 0)[cell]] = 0


@kernel
def add_cross_product(
    rows: Runs, wanted: Runs, span: Span, scores: np.ndarray, out: np.ndarray
) -> None:
    """out += XᵀY on the support."""
    for row in range(len(rows.starts)):
        is_here = False
        for entry in range(wanted.starts[row], wanted.stops[row]):
            scores[wanted.columns[entry]] = wanted.values[entry]
            is_here |= span.low <= wanted.columns[entry] < span.high
        if is_here:
            _add_outer(rows, row, span, at(scores, 0), out)
        for entry in range(wanted.starts[row], wanted.stops[row]):
            scores[wanted.columns[entry]] = 0


@routine
def _add_outer(rows: Runs, row: int, span: Span, sums: Any, out: np.ndarray) -> None:
    for entry in range(rows.starts[row], rows.stops[row]):
        column, value = at(rows.columns, 0)[entry], at(rows.values, 0)[entry]
        begin = at(span.begins, 0)[column]
        ahead = at(span.begins, 0)[at(rows.columns, 0)[min(entry + 2, rows.stops[row] - 1)]]
        _prefetch_sums(at(out, ahead))
        count = at(span.ends, 0)[column] - begin
        _gather(sums, at(span.targets, begin), at(out, begin), count, count - count % _BATCH, value)


@routine
def _scatter(sums: Any, targets: Any, weights: Any, count: int, value: float) -> None:
    whole = count - count % _BATCH
    _scatter_batches(sums, targets, weights, count, whole, value)


@unrolled
def _scatter_batches(
    sums: Pointer, targets: Pointer, weights: Pointer, count: Value, whole: Value, value: Value
) -> None:
    """sums[targets] += value·weights. In a batch all loads go first, so that none waits."""
    for start, stop, size in (0, whole, _BATCH), (whole, count, 1):
        for first in loop(start, stop, size):
            places = [targets[first + k] for k in range(size)]
            totals = [sums[own] + value * weights[first + k] for k, own in enumerate(places)]
            for place, total in zip(places, totals, strict=True):
                sums[place] = total


@unrolled
def _gather(
    sums: Pointer, targets: Pointer, out: Pointer, count: Value, whole: Value, value: Value
) -> None:
    """out += value·sums[targets], in batches up to `whole`."""
    for start, stop, size in (0, whole, _BATCH), (whole, count, 1):
        for first in loop(start, stop, size):
            found = [sums.load(targets[first + k], 1) for k in range(size)]
            while len(found) > 1:
                lanes = range(2 * size // len(found))
                found = [a.shuffle(b, lanes) for a, b in zip(found[::2], found[1::2], strict=True)]
            out.store(first, load(out, first, size) + converted(found[0] * value, out.dtype))


@unrolled
def _prefetch(targets: Pointer, weights: Pointer) -> None:
    for line in range(0, 64, 16):
        targets.prefetch(line)
        weights.prefetch(line)


@unrolled
def _prefetch_sums(out: Pointer) -> None:
    for line in range(0, 64, 8):
        out.prefetch(line)


@kernel
def add_column_powers(rows: Runs, power: int, out: np.ndarray) -> None:
    """Add each entry's value, or its square, to its column."""
    for row in range(len(rows.starts)):
        for entry in range(rows.starts[row], rows.stops[row]):
            value = at(rows.values, 0)[entry]
            at(out, 0)[at(rows.columns, 0)[entry]] += value * value if power == 2 else value


@kernel
def add_dots(
    span: Span, left: np.ndarray, right: np.ndarray, by_input: np.ndarray, out: np.ndarray
) -> None:
    """out[t] += Σ left·right·by_input over the cells of target t."""
    for row in range(len(span.begins)):
        begin, scale = span.begins[row], by_input[row]
        targets, first, second = at(span.targets, begin), at(left, begin), at(right, begin)
        for k in range(span.ends[row] - begin):
            at(out, 0)[targets[k]] += first[k] * second[k] * scale


@kernel
def combine(
    span: Span,
    out: np.ndarray,
    kept: np.ndarray,
    added: np.ndarray,
    by_input: np.ndarray,
    by_target: np.ndarray,
) -> None:
    """out = out·kept[target] + added·by_input[input]·by_target[target]."""
    for row in range(len(span.begins)):
        begin, scale = span.begins[row], by_input[row]
        targets, own, other = at(span.targets, begin), at(out, begin), at(added, begin)
        for k in range(span.ends[row] - begin):
            target = targets[k]
            own[k] = own[k] * at(kept, 0)[target] + other[k] * scale * at(by_target, 0)[target]
