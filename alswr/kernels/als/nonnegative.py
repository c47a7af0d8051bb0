"""Exact non-negative least squares by block principal pivoting (Kim and Park, 2011), in lanes.

Guess which factors are positive, solve for those, and swap every factor that breaks the optimality
conditions. Where that stops helping, swap only the last one, which cannot cycle. Biases are free.
"""

from typing import NamedTuple

import numpy as np

from alswr.kernels.als import gram
from alswr.kernels.als.lanes import BLOCK, lane_rows
from alswr.kernels.als.problem import Problem, Solution
from alswr.kernels.compiling import kernel, routine
from alswr.kernels.shape import LANES, aligned_zeros, padded
from alswr.kernels.vector import Pointer, Value, Variable, at, loop, unrolled

_BLOCK_SWAP_TRIES = 3
# A gradient this small, beside the right-hand side, is rounding noise.
_TOLERANCE = np.float32(1e-5)


class Scratch(NamedTuple):
    normal: gram.Scratch
    masked: np.ndarray
    free: np.ndarray
    """1 for a factor that may be positive, 0 for one that is held at zero."""
    gradient: np.ndarray
    fewest: np.ndarray
    tries: np.ndarray


def scratch_for(factors: int, longest: int) -> Scratch:
    width = padded(factors)
    free, gradient = aligned_zeros(width, LANES), aligned_zeros(width, LANES)
    counters = np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    normal = gram.scratch_for(factors, longest)
    return Scratch(normal, lane_rows(width + 2, width), free, gradient, *counters)


@kernel
def solve(problem: Problem, rows: np.ndarray, solution: Solution, scratch: Scratch) -> None:
    size = -(-problem.factors // BLOCK) * BLOCK
    for first in range(0, len(rows), LANES):
        batch = rows[first : first + LANES]
        gram.build_systems(problem, batch, solution, scratch.normal, size)
        solve_built(problem, batch, solution, scratch, size)


@routine
def solve_built(
    problem: Problem, batch: np.ndarray, solution: Solution, scratch: Scratch, size: int
) -> None:
    """Solve the normal equations that stand in the scratch."""
    systems, lanes, free = scratch.normal.systems, scratch.normal.lanes, scratch.free
    factors, stride = problem.factors, systems.shape[1]
    x, rhs = at(scratch.masked, size * stride), at(systems, size * stride)
    for lane in range(len(batch)):
        scratch.fewest[lane], scratch.tries[lane] = factors + 1, _BLOCK_SWAP_TRIES
        for j in range(factors):
            free[j, lane] = solution.vectors[batch[lane], j] > 0
    for _ in range(10 * factors + 50):
        _mask(scratch.masked, systems, stride, size, free)
        gram.solve_systems(scratch.masked, size, lanes, problem.bias_penalty)
        _gradient(scratch.gradient, systems, stride, size, x, at(lanes, gram.BIAS * LANES))
        settled = True
        for lane in range(len(batch)):
            settled &= _swap_wrong_guesses(scratch, x, rhs, factors, lane)
        if settled:
            break
    for cell in range(factors * LANES):
        x[cell] = max(x[cell], np.float32(0))
    gram.write_solutions(problem, batch, solution, x, scratch.normal)


@routine
def _swap_wrong_guesses(
    scratch: Scratch, x: np.ndarray, rhs: np.ndarray, factors: int, lane: int
) -> bool:
    """Returns whether this lane's solution was already optimal."""
    free, slack = scratch.free, scratch.gradient
    noise, wrong, last = np.float32(0), 0, 0
    for j in range(factors):
        noise = max(noise, _TOLERANCE * abs(rhs[j * LANES + lane]))
    for j in range(factors):
        slack[j, lane] = x[j * LANES + lane] if free[j, lane] else slack[j, lane] + noise
        if slack[j, lane] < 0:
            wrong, last = wrong + 1, j
    scratch.tries[lane] -= 1
    if wrong < scratch.fewest[lane]:
        scratch.fewest[lane], scratch.tries[lane] = wrong, _BLOCK_SWAP_TRIES
    for j in range(0 if scratch.tries[lane] >= 0 else last, factors):
        if slack[j, lane] < 0:
            free[j, lane] = 1 - free[j, lane]
    return wrong == 0


@unrolled
def _mask(masked: Pointer, systems: Pointer, stride: Value, size: Value, free: Pointer) -> None:
    """Zero the rows and columns of held factors. Their zero pivots then solve to zero."""
    for i in loop(0, size + 2):
        in_matrix = i < size
        row_is_free = in_matrix.choose(free.load(in_matrix.choose(i, 0) * LANES), 1.0)
        for j in loop(0, in_matrix.choose(i + 1, size) * LANES, LANES):
            masked.store(i * stride + j, systems.load(i * stride + j) * row_is_free * free.load(j))


@unrolled
def _gradient(
    gradient: Pointer, systems: Pointer, stride: Value, size: Value, x: Pointer, bias: Pointer
) -> None:
    """A·x + the bias's column times the bias − the right-hand side."""
    rhs, column = systems + size * stride, systems + (size + 1) * stride
    for i in loop(0, size):
        row, place = systems + i * stride, i * LANES
        total = Variable(column.load(place) * bias.load() - rhs.load(place))
        for j in loop(0, place, LANES):
            total.value += row.load(j) * x.load(j)
            gradient.store(j, gradient.load(j) + row.load(j) * x.load(place))
        gradient.store(place, total.value + row.load(place) * x.load(place))
