"""The exact solver for rows with fewer entries than factors: an n × n system in place of k × k.

The base must be diagonal, and the weights and penalties positive. With D = base + penalty and
P = √W·Y·D^-½, the solution is x = D^-½·Pᵀz, where (P·Pᵀ + I)z = b/√w. The bias is one more
column of P. Everything runs in lanes, so rows of similar length should come together.

With a prior, that is the step from D⁻¹·penalty·p, which solves the row if it has no entries.
"""

from typing import NamedTuple

import numpy as np

from alswr.kernels.als.lanes import (
    BLOCK,
    back_substitute,
    factorise,
    lane_rows,
    products,
    rows_from,
)
from alswr.kernels.als.problem import Problem, Solution, Terms, dot, load_terms, terms_for
from alswr.kernels.compiling import kernel, routine
from alswr.kernels.shape import LANES, aligned_zeros, padded
from alswr.kernels.vector import (
    Pointer,
    Value,
    Variable,
    at,
    loop,
    prefetch_row,
    splat,
    transposed,
    unrolled,
)


class Scratch(NamedTuple):
    terms: Terms
    offsets: np.ndarray
    """Entry by entry, then lane by lane, as are `roots` (√w) and `targets` (b/√w)."""
    roots: np.ndarray
    targets: np.ndarray
    penalties: np.ndarray
    scales: np.ndarray
    """D^-½, with the bias's after the factors'."""
    panel: np.ndarray
    systems: np.ndarray
    solved: np.ndarray
    gains: np.ndarray


def scratch_for(factors: int, longest: int) -> Scratch:
    size, columns = padded(max(longest, 1), BLOCK), padded(factors) + 1
    return Scratch(
        terms=terms_for(longest),
        offsets=np.zeros((size, LANES), np.int64),
        roots=aligned_zeros(size, LANES),
        targets=aligned_zeros(size, LANES),
        penalties=aligned_zeros(LANES),
        scales=aligned_zeros(columns, LANES),
        panel=lane_rows(size, padded(factors)),
        systems=lane_rows(size + 2, size),
        solved=aligned_zeros(columns, LANES),
        gains=aligned_zeros(LANES),
    )


@kernel
def solve(problem: Problem, rows: np.ndarray, solution: Solution, scratch: Scratch) -> None:
    terms, systems, panel = scratch.terms, scratch.systems, scratch.panel
    factors, width = problem.factors, problem.table.shape[1]
    offsets, roots, targets = at(scratch.offsets, 0), at(scratch.roots, 0), at(scratch.targets, 0)
    for first in range(0, len(rows), LANES):
        batch = rows[first : first + LANES]
        longest = 0
        for row in batch:
            longest = max(longest, problem.starts[row + 1] - problem.starts[row])
        size = -(-longest // BLOCK) * BLOCK
        for cell in range(size * LANES):
            offsets[cell], roots[cell], targets[cell] = 0, 0, 0
        for lane in range(len(batch)):
            row = batch[lane]
            length, _, _, solution.losses[row] = load_terms(problem, row, terms, 0)
            scratch.penalties[lane] = problem.penalties[row]
            for t in range(length):
                cell = t * LANES + lane
                offsets[cell], roots[cell] = terms.offsets[t], terms.weights[t]
                targets[cell] = terms.targets[t]
                prefetch_row(at(problem.table, offsets[cell]), width)
        if len(problem.prior):
            _start_at_priors(problem, batch, solution, scratch)

        stride, panel_shape = systems.shape[1], (panel, panel.shape[1], size, factors)
        _set_scales(scratch.scales, problem.base, width, factors, scratch.penalties,
                    problem.bias_penalty)  # fmt: skip
        _gather(*panel_shape, problem.table, offsets, roots, targets, scratch.scales)
        _build_systems(*panel_shape, systems, stride, targets)
        factorise(systems, stride, size)
        back_substitute(systems, stride, size)
        z = at(systems, size * stride)
        _expand(*panel_shape, z, targets, scratch.scales, scratch.solved, scratch.gains)

        solved = at(scratch.solved, 0)
        for lane in range(len(batch)):
            row = batch[lane]
            vector = at(solution.vectors, row * width)
            if len(problem.prior):
                for j in range(factors):
                    vector[j] += solved[j * LANES + lane]
                solution.bias[row] += solved[factors * LANES + lane]
            else:
                for j in range(factors):
                    vector[j] = solved[j * LANES + lane]
                solution.bias[row] = solved[factors * LANES + lane]
            solution.losses[row] -= scratch.gains[lane]


@routine
def _start_at_priors(
    problem: Problem, batch: np.ndarray, solution: Solution, scratch: Scratch
) -> None:
    """Write each row's starting point and the loss there, and leave in b what is unexplained."""
    width, offsets = problem.table.shape[1], at(scratch.offsets, 0)
    weights, targets = at(scratch.roots, 0), at(scratch.targets, 0)
    for lane in range(len(batch)):
        row = batch[lane]
        vector, prior = at(solution.vectors, row * width), at(problem.prior, row * width)
        penalty, loss = problem.penalties[row], np.float32(0)
        for j in range(width):
            vector[j] = prior[j]
        if problem.implicit:
            for j in range(problem.factors):
                vector[j] *= penalty / (penalty + problem.base[j, j])
                loss += problem.base[j, j] * vector[j] * prior[j]
        bias = problem.prior_bias[row] if problem.bias_penalty > 0 else np.float32(0)
        for t in range(problem.starts[row + 1] - problem.starts[row]):
            cell = t * LANES + lane
            d = dot(at(problem.table, offsets[cell]), vector, width) + bias
            left = targets[cell] - weights[cell] * d
            loss -= (left + targets[cell]) * d
            targets[cell] = left
        solution.bias[row] = bias
        solution.losses[row] += loss


@unrolled
def _set_scales(
    scales: Pointer,
    base: Pointer,
    width: Value,
    factors: Value,
    penalties: Pointer,
    bias_penalty: Value,
) -> None:
    for j in loop(0, factors):
        diagonal = penalties.load() + base[j * width + j]
        scales.store(j * LANES, splat(1.0) / diagonal.call("sqrt"))
    bias_scale = splat(1.0) / bias_penalty.call("sqrt")
    scales.store(factors * LANES, (bias_penalty > 0.0).choose(bias_scale, 0.0))


@unrolled
def _gather(
    panel: Pointer,
    panel_stride: Value,
    size: Value,
    factors: Value,
    table: Pointer,
    offsets: Pointer,
    roots: Pointer,
    targets: Pointer,
    scales: Pointer,
) -> None:
    """Fill P, and turn w and b into √w and b/√w."""
    for t in loop(0, size):
        row, cell = panel + t * panel_stride, t * LANES
        root = roots.load(cell).call("sqrt")
        targets.store(cell, (root > 0.0).choose(targets.load(cell) / root, 0.0))
        for j in loop(0, factors, LANES):
            vectors = [table.load(offsets[cell + lane] + j) for lane in range(LANES)]
            for c, column in enumerate(transposed(vectors)):
                row.store((j + c) * LANES, column * root * scales.load((j + c) * LANES))
        row.store(factors * LANES, root * scales.load(factors * LANES))


@unrolled
def _build_systems(
    panel: Pointer,
    panel_stride: Value,
    size: Value,
    factors: Value,
    systems: Pointer,
    stride: Value,
    targets: Pointer,
) -> None:
    for i in loop(0, size, BLOCK):
        left, rows = rows_from(panel, panel_stride, i), rows_from(systems, stride, i)
        for j in loop(0, i + 1, BLOCK):
            block = products(left, rows_from(panel, panel_stride, j), (factors + 1) * LANES)
            for row, cells in zip(rows, block, strict=True):
                for c, cell in enumerate(cells):
                    row.store((j + c) * LANES, cell)
        for r, row in enumerate(rows):
            place = (i + r) * LANES
            row.store(place, row.load(place) + 1.0)
            systems.store(size * stride + place, targets.load(place))
            systems.store((size + 1) * stride + place, splat(0.0))


@unrolled
def _expand(
    panel: Pointer,
    panel_stride: Value,
    size: Value,
    factors: Value,
    z: Pointer,
    targets: Pointer,
    scales: Pointer,
    solved: Pointer,
    gains: Pointer,
) -> None:
    """x = D^-½·Pᵀz. The loss falls by the right-hand side times x."""
    gain = Variable(splat(0.0))
    for j in loop(0, (factors + 1) * LANES, LANES):
        x, rhs = Variable(splat(0.0)), Variable(splat(0.0))
        for first in loop(0, size, BLOCK):
            for r in range(BLOCK):
                cell = panel.load((first + r) * panel_stride + j)
                x.value += cell * z.load((first + r) * LANES)
                rhs.value += cell * targets.load((first + r) * LANES)
        solved.store(j, x.value * scales.load(j))
        gain.value += x.value * rhs.value
    gains.store(0, gain.value)
