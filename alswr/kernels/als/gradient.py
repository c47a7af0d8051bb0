"""A few steps of preconditioned conjugate gradient, from each row's previous solution.

The base must be diagonal. Each array in `Scratch.work` holds the factors, then the bias in the
first lane of one more vector.
"""

from typing import NamedTuple

import numpy as np

from alswr.kernels.als.problem import (
    Problem,
    Solution,
    Terms,
    add_pull,
    combine,
    dot,
    load_terms,
    terms_for,
)
from alswr.kernels.compiling import kernel
from alswr.kernels.shape import CACHE_LINE_BYTES, LANES, SHAPE, aligned_zeros, padded
from alswr.kernels.vector import (
    Float,
    Pointer,
    Value,
    Variable,
    at,
    loop,
    splat,
    sums,
    unrolled,
    when,
)

STEPS = 3
_GROUP = min(8, SHAPE.lanes)
_PREFETCH_DISTANCE = 24
# Rows up to this long are still in cache after the first pass.
_CACHED_ENTRIES = 1024
_TINY = np.float32(1e-30)


class Scratch(NamedTuple):
    terms: Terms
    work: np.ndarray
    slopes: np.ndarray


def scratch_for(factors: int, longest: int) -> Scratch:
    work = aligned_zeros(8, padded(factors) + LANES)
    return Scratch(terms_for(longest), work, aligned_zeros(LANES))


@kernel
def solve(problem: Problem, rows: np.ndarray, solution: Solution, scratch: Scratch) -> None:
    terms, width = scratch.terms, problem.table.shape[1]
    size = width + LANES
    x, residual = at(scratch.work, 0), at(scratch.work, size)
    direction, image = at(scratch.work, 2 * size), at(scratch.work, 3 * size)
    diagonal, inverse = at(scratch.work, 4 * size), at(scratch.work, 5 * size)
    base, scaled = at(scratch.work, 6 * size), at(scratch.work, 7 * size)
    for j in range(width):
        base[j] = problem.base[j, j]
    diagonal[width] = problem.bias_penalty
    zero, one = np.float32(0), np.float32(1)
    entries = problem.table, width, terms.offsets, terms.weights, terms.targets, scratch.slopes

    for row in rows:
        length, weight_sum, _, loss = load_terms(problem, row, terms, _PREFETCH_DISTANCE + LANES)
        vector = at(solution.vectors, row * width)
        penalty, weight = problem.penalties[row], np.float32(max(weight_sum, 0.0))
        _start(x, vector, diagonal, inverse, base, problem.typical, penalty, weight, width)
        x[width] = solution.bias[row]
        inverse[width] = one / (weight + diagonal[width]) if diagonal[width] > 0 else zero

        # Step 0 finds the gradient at x. The others find how it changes along a direction.
        error = zero
        for step in range(STEPS + 1):
            point = x if step == 0 else direction
            _multiply(image, diagonal, point, size)
            curvature = dot(image, point, size)
            curvature += _add_entries(*entries, length, point, image, step == 0, step < STEPS)
            if step == 0:
                loss += curvature
                combine(residual, -one, image, zero, image, size)
                if len(problem.prior):
                    pull, penalties = add_pull(problem, row, residual)
                    residual[width] += pull
                    along = penalty * dot(at(problem.prior, row * width), x, width)
                    loss += penalties - 2 * (along + pull * x[width])
            else:
                if not curvature > _TINY:
                    break
                stride = error / curvature
                loss -= stride * error
                combine(x, one, x, stride, direction, size)
                if step == STEPS:
                    break
                combine(residual, one, residual, -stride, image, size)
            _multiply(scaled, inverse, residual, size)
            previous, error = error, dot(scaled, residual, size)
            if not error > _TINY:
                break
            combine(direction, one, scaled, error / previous if step else zero, direction, size)
        combine(vector, one, x, zero, x, width)
        solution.bias[row], solution.losses[row] = x[width], loss


@unrolled
def _start(
    x: Pointer,
    vector: Pointer,
    diagonal: Pointer,
    inverse: Pointer,
    base: Pointer,
    typical: Pointer,
    penalty: Value,
    weight: Value,
    width: Value,
) -> None:
    """The preconditioner is the diagonal that the row would have with typical vectors."""
    for j in loop(0, width, LANES):
        x.store(j, vector.load(j))
        diagonal.store(j, base.load(j) + penalty)
        expected = diagonal.load(j) + typical.load(j) * weight
        inverse.store(j, (expected > float(_TINY)).choose(splat(1.0) / expected, 0.0))


@unrolled
def _add_entries(
    table: Pointer,
    width: Value,
    offsets: Pointer,
    weights: Pointer,
    targets: Pointer,
    spilled: Pointer,
    count: Value,
    point: Pointer,
    image: Pointer,
    with_targets: Value,
    needs_image: Value,
) -> Float:
    """With d = y·point: add Σ (w·d − b)·y to the image, and return Σ w·d² − 2·b·d."""
    quadratic, bias_image = Variable(splat(0.0, _GROUP)), Variable(splat(0.0, _GROUP))
    for t in loop(0, count, _GROUP):
        ys = [table + offsets[t + r] for r in range(_GROUP)]
        partial = [Variable(splat(0.0)) for _ in ys]
        for j in loop(0, width, LANES):
            p = point.load(j)
            for total, y in zip(partial, ys, strict=True):
                total.value += y.load(j) * p
        with when(with_targets | (count > _CACHED_ENTRIES)):
            upcoming = [table + offsets[t + _PREFETCH_DISTANCE + r] for r in range(_GROUP)]
            for j in loop(0, width, CACHE_LINE_BYTES // 4):
                for y in upcoming:
                    y.prefetch(j)
        d = sums([total.value for total in partial]) + point[width]
        b = with_targets.choose(targets.load(t, _GROUP), 0.0)
        slope = weights.load(t, _GROUP) * d - b
        quadratic.value += (slope - b) * d
        bias_image.value += slope
        with when(needs_image):
            spilled.store(0, slope)
            slopes = [splat(spilled[r]) for r in range(_GROUP)]
            for j in loop(0, width, LANES):
                halves = [ys[r].load(j) * slopes[r] for r in range(2)]
                for r in range(2, _GROUP):
                    halves[r % 2] += ys[r].load(j) * slopes[r]
                image.store(j, image.load(j) + (halves[0] + halves[1]))
    image[width] = image[width] + bias_image.value.sum()
    return quadratic.value.sum()


@unrolled
def _multiply(out: Pointer, left: Pointer, right: Pointer, size: Value) -> None:
    for j in loop(0, size, LANES):
        out.store(j, left.load(j) * right.load(j))
