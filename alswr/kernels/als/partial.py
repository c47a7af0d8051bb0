"""One rank's part of rows' normal equations, as records that add up, and the solver of their sums.

A record holds the lower triangle of Σ w·yyᵀ by rows, then Σ b·y and Σ w·y, then Σ b and Σ w.
"""

from typing import Any

import numpy as np

from alswr.kernels.als import gram, nonnegative
from alswr.kernels.als.lanes import BLOCK
from alswr.kernels.als.problem import LOOKAHEAD, Problem, Solution, add_pull, load_terms
from alswr.kernels.compiling import kernel, routine
from alswr.kernels.shape import LANES, aligned_zeros, padded
from alswr.kernels.vector import Pointer, Value, Variable, at, loop, unrolled


def record_size(factors: int) -> int:
    size = padded(factors, BLOCK)
    return size * (size + 1) // 2 + 2 * size + 2


def spare_record(factors: int) -> np.ndarray:
    """Scratch, with room for the whole vectors that overhang a record's end."""
    return aligned_zeros(record_size(factors) + LANES)


@kernel
def build(
    problem: Problem, first: int, records: np.ndarray, scratch: gram.Scratch, spare: np.ndarray
) -> None:
    """Fill the records of consecutive rows."""
    terms, own, stride = scratch.terms, at(scratch.systems, 0), scratch.systems.shape[1]
    width, size = problem.table.shape[1], -(-problem.factors // BLOCK) * BLOCK
    left = scratch.panel if problem.implicit else scratch.weighted
    triangle = size * (size + 1) // 2
    for row in range(len(records)):
        length, weight_sum, target_sum, _ = load_terms(problem, first + row, terms, LOOKAHEAD)
        record = at(records, row * records.shape[1])
        if length == 0:
            for j in range(records.shape[1]):
                record[j] = 0
            continue
        for t in range(0, length, LOOKAHEAD):
            count = min(LOOKAHEAD, length - t)
            entries = at(terms.offsets, t), at(terms.weights, t), at(terms.targets, t)
            panels = scratch.panel, scratch.weighted, scratch.borders
            gram._gather(problem.table, width, *entries, count, *panels, problem.implicit, t > 0)
            ahead = problem.table, at(terms.offsets, t + count)
            gram._add_gram(own, stride, size, left, scratch.weighted, width, count, t > 0, *ahead)
        _pack(spare, own, stride, size)
        _copy(record, at(spare, 0), triangle)
        for border in range(2):
            start = row * records.shape[1] + triangle + border * size
            _copy(at(records, start), at(scratch.borders, border * width), size)
        record[triangle + 2 * size], record[triangle + 2 * size + 1] = target_sum, weight_sum


@kernel
def solve(
    problem: Problem,
    rows: np.ndarray,
    parts: np.ndarray,
    first: int,
    solution: Solution,
    scratch: gram.Scratch,
    spare: np.ndarray,
) -> None:
    """Solve each row from the sum of parts[:, row − first]. Losses mean nothing afterwards."""
    systems, size = scratch.systems, -(-problem.factors // BLOCK) * BLOCK
    for start in range(0, len(rows), LANES):
        batch = rows[start : start + LANES]
        _load_systems(problem, batch, parts, first, scratch, spare, size)
        gram.solve_systems(systems, size, scratch.lanes, problem.bias_penalty)
        solved = at(systems, size * systems.shape[1])
        gram.write_solutions(problem, batch, solution, solved, scratch)


@kernel
def solve_nonnegative(
    problem: Problem,
    rows: np.ndarray,
    parts: np.ndarray,
    first: int,
    solution: Solution,
    scratch: nonnegative.Scratch,
    spare: np.ndarray,
) -> None:
    size = -(-problem.factors // BLOCK) * BLOCK
    for start in range(0, len(rows), LANES):
        batch = rows[start : start + LANES]
        _load_systems(problem, batch, parts, first, scratch.normal, spare, size)
        nonnegative.solve_built(problem, batch, solution, scratch, size)


@routine
def _load_systems(
    problem: Problem,
    batch: np.ndarray,
    parts: np.ndarray,
    first: int,
    scratch: gram.Scratch,
    spare: np.ndarray,
    size: int,
) -> None:
    """What `gram.build_systems` makes from entries."""
    systems, lanes, length = scratch.systems, scratch.lanes, parts.shape[2]
    width, stride, triangle = problem.table.shape[1], systems.shape[1], size * (size + 1) // 2
    total = at(spare, 0)
    for lane in range(len(batch)):
        row = batch[lane]
        _copy(total, at(parts, (row - first) * length), length)
        for rank in range(1, len(parts)):
            part = at(parts, (rank * parts.shape[1] + row - first) * length)
            for j in range(length):
                total[j] += part[j]
        lanes[gram.PENALTY, lane] = problem.penalties[row]
        lanes[gram.TARGET_SUM, lane] = total[length - 2]
        lanes[gram.BIAS_DIAGONAL, lane] = total[length - 1] + problem.bias_penalty
        for border in range(2):
            _copy(at(scratch.borders, border * width), at(spare, triangle + border * size), size)
        if len(problem.prior):
            lanes[gram.TARGET_SUM, lane] += add_pull(problem, row, at(scratch.borders, 0))[0]
        _unpack(at(systems, lane * LANES), stride, size, spare)
        own_borders = at(systems, lane * LANES + size * stride)
        gram._copy_borders(own_borders, stride, scratch.borders, width)
    gram._into_lanes(systems, stride, size, problem.base, width, at(lanes, gram.PENALTY * LANES))


@routine
def _copy(target: Any, source: Any, count: int) -> None:
    for j in range(count):
        target[j] = source[j]


@unrolled
def _pack(record: Pointer, matrix: Pointer, stride: Value, size: Value) -> None:
    """Each row overwrites what the row before it let overhang."""
    start = Variable(size * 0)
    for i in loop(0, size):
        for j in loop(0, i + 1, LANES):
            record.store(start.value + j, matrix.load(i * stride + j * LANES))
        start.value += i + 1


@unrolled
def _unpack(matrix: Pointer, stride: Value, size: Value, record: Pointer) -> None:
    """What overhangs lands above the diagonal, which nothing reads."""
    start = Variable(size * 0)
    for i in loop(0, size):
        for j in loop(0, i + 1, LANES):
            matrix.store(i * stride + j * LANES, record.load(start.value + j))
        start.value += i + 1
