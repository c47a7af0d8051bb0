"""The exact solver for long rows: sum each row's Gram matrix in registers, and solve in lanes."""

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
from alswr.kernels.als.problem import (
    LOOKAHEAD,
    Problem,
    Solution,
    Terms,
    add_pull,
    load_terms,
    terms_for,
)
from alswr.kernels.compiling import kernel, routine
from alswr.kernels.shape import LANES, SHAPE, aligned_zeros, padded
from alswr.kernels.vector import (
    Pointer,
    Value,
    Variable,
    at,
    loop,
    prefetch_lines,
    splat,
    strips,
    transposed,
    unrolled,
    up_to,
    when,
)

# A tile of sums, its column vectors and one broadcast must fit the registers together.
_TILE_ROWS, _TILE_VECTORS = {16: (8, 2), 8: (4, 3), 4: (4, 4)}[SHAPE.lanes]
_PANEL_ROWS, _STRIP_VECTORS = LOOKAHEAD, 4

# Rows of `Scratch.lanes`, which has a number for each system.
PENALTY, BIAS_DIAGONAL, TARGET_SUM, BIAS, GAIN = range(5)


class Scratch(NamedTuple):
    terms: Terms
    panel: np.ndarray
    weighted: np.ndarray
    borders: np.ndarray
    systems: np.ndarray
    lanes: np.ndarray


def scratch_for(factors: int, longest: int) -> Scratch:
    width = padded(factors)
    panel, weighted = (aligned_zeros(_PANEL_ROWS, width + LANES) for _ in range(2))
    borders, systems = aligned_zeros(2, width), lane_rows(width + 2, width)
    return Scratch(terms_for(longest), panel, weighted, borders, systems, aligned_zeros(5, LANES))


@kernel
def solve(problem: Problem, rows: np.ndarray, solution: Solution, scratch: Scratch) -> None:
    systems, size = scratch.systems, -(-problem.factors // BLOCK) * BLOCK
    for first in range(0, len(rows), LANES):
        batch = rows[first : first + LANES]
        build_systems(problem, batch, solution, scratch, size)
        solve_systems(systems, size, scratch.lanes, problem.bias_penalty)
        write_solutions(problem, batch, solution, at(systems, size * systems.shape[1]), scratch)


@routine
def build_systems(
    problem: Problem, batch: np.ndarray, solution: Solution, scratch: Scratch, size: int
) -> None:
    """The normal equations of up to LANES rows. Spare lanes keep stale numbers, and are ignored."""
    terms, systems, lanes = scratch.terms, scratch.systems, scratch.lanes
    width, stride = problem.table.shape[1], systems.shape[1]
    left = scratch.panel if problem.implicit else scratch.weighted
    for lane in range(len(batch)):
        row = batch[lane]
        length, weight_sum, target_sum, loss = load_terms(problem, row, terms, LOOKAHEAD)
        lanes[PENALTY, lane] = problem.penalties[row]
        lanes[BIAS_DIAGONAL, lane] = weight_sum + problem.bias_penalty
        lanes[TARGET_SUM, lane], solution.losses[row] = target_sum, loss
        # Until they are transposed, the lanes' matrices interleave a vector at a time.
        own = at(systems, lane * LANES)
        for t in range(0, max(length, 1), _PANEL_ROWS):
            count = min(_PANEL_ROWS, length - t)
            entries = at(terms.offsets, t), at(terms.weights, t), at(terms.targets, t)
            panels = scratch.panel, scratch.weighted, scratch.borders
            _gather(problem.table, width, *entries, count, *panels, problem.implicit, t > 0)
            upcoming = problem.table, at(terms.offsets, t + count)
            _add_gram(own, stride, size, left, scratch.weighted, width, count, t > 0, *upcoming)
        if len(problem.prior):
            pull, penalties = add_pull(problem, row, at(scratch.borders, 0))
            lanes[TARGET_SUM, lane] += pull
            solution.losses[row] += penalties
        _copy_borders(at(own, size * stride), stride, scratch.borders, width)
    _into_lanes(systems, stride, size, problem.base, width, at(lanes, PENALTY * LANES))


@routine
def solve_systems(systems: np.ndarray, size: int, lanes: np.ndarray, bias_penalty: float) -> None:
    """Leaves x in the first border row, and the bias and the fall in loss in `lanes`."""
    factorise(systems, systems.shape[1], size)
    _solve_bias(systems, systems.shape[1], size, lanes, bias_penalty)
    back_substitute(systems, systems.shape[1], size)


@routine
def write_solutions(
    problem: Problem, batch: np.ndarray, solution: Solution, x: np.ndarray, scratch: Scratch
) -> None:
    for lane in range(len(batch)):
        row = batch[lane]
        vector = at(solution.vectors, row * solution.vectors.shape[1])
        for j in range(problem.factors):
            vector[j] = x[j * LANES + lane]
        solution.bias[row] = scratch.lanes[BIAS, lane]
        solution.losses[row] -= scratch.lanes[GAIN, lane]


@unrolled
def _gather(
    table: Pointer,
    width: Value,
    offsets: Pointer,
    weights: Pointer,
    targets: Pointer,
    count: Value,
    panel: Pointer,
    weighted: Pointer,
    borders: Pointer,
    needs_plain: Value,
    adding: Value,
) -> None:
    """Copy the entries' vectors into a panel that stays in L1, summing b·y and w·y on the way."""

    def copy_strip(j: Value, vectors: int) -> None:
        # Each sum comes in parts, so that eight are under way and hide the latency of an addition.
        parts = _STRIP_VECTORS // vectors
        totals = [[Variable(splat(0.0)) for _ in range(_STRIP_VECTORS)] for _ in range(2)]
        for first in loop(0, count, parts):  # entries past `count` weigh nothing
            for part in range(parts):
                t = first + part
                source, weight, target = table + offsets[t], splat(weights[t]), splat(targets[t])
                cell = t * (width + LANES) + j
                ys = [source.load(j + c * LANES) for c in range(vectors)]
                with when(needs_plain):
                    for c, y in enumerate(ys):
                        panel.store(cell + c * LANES, y)
                for c, y in enumerate(ys):
                    # Explicit weights are 1, or 0 if held out, so one panel serves as both.
                    weighted.store(cell + c * LANES, scaled := y * weight)
                    totals[0][c * parts + part].value += y * target
                    totals[1][c * parts + part].value += scaled
        for border, own in zip((borders + j, borders + width + j), totals, strict=True):
            for c in range(vectors):
                before = adding.choose(border.load(c * LANES), 0.0)
                added = (total.value for total in own[c * parts : (c + 1) * parts])
                border.store(c * LANES, sum(added, before))

    for j, vectors in strips(width, _STRIP_VECTORS):
        copy_strip(j, vectors)


@unrolled
def _add_gram(
    gram: Pointer,
    stride: Value,
    size: Value,
    left: Pointer,
    right: Pointer,
    width: Value,
    count: Value,
    adding: Value,
    table: Pointer,
    upcoming: Pointer,
) -> None:
    """Add the lower half of leftᵀ·right, while prefetching the vectors of the next panel."""
    # Every tile fetches its share of the rows, so that the requests never queue up.
    fetched, bands = Variable(count * 0), (size + (_TILE_ROWS - 1)) // _TILE_ROWS
    per_tile = count // (bands + bands * (size // (_TILE_VECTORS * LANES)) // 2) + 1

    def add_tile(i: Value, j: Value, vectors: int) -> None:
        for _ in loop(0, per_tile):
            with when(fetched.value < count):
                prefetch_lines(table + upcoming[fetched.value], width)
                fetched.value += 1
        totals = [[Variable(splat(0.0)) for _ in range(vectors)] for _ in range(_TILE_ROWS)]
        for t in loop(0, count):
            row = t * (width + LANES)
            ys = [right.load(row + j + c * LANES) for c in range(vectors)]
            for r, row_totals in enumerate(totals):
                x = left[row + i + r]
                for total, y in zip(row_totals, ys, strict=True):
                    total.value += y * x
        cells = [
            (gram + (i + r) * stride + (j + c * LANES) * LANES, totals[r][c])
            for r in range(_TILE_ROWS)
            for c in range(vectors)
        ]
        with when(adding):
            for cell, total in cells:
                total.value += cell.load()
        for cell, total in cells:
            cell.store(0, total.value)

    # The tiles of a band are about equally wide, as one of a single vector would wait on latency.
    for i in loop(0, size, _TILE_ROWS):
        across, done = i // LANES + 1, Variable(i * 0)
        tiles = (across + (_TILE_VECTORS - 1)) // _TILE_VECTORS
        for tile in loop(0, tiles):
            wide = (across - done.value) // (tiles - tile)
            for vectors in up_to(wide, _TILE_VECTORS):
                add_tile(i, done.value * LANES, vectors)
            done.value += wide


@unrolled
def _copy_borders(rows: Pointer, stride: Value, borders: Pointer, width: Value) -> None:
    for j in loop(0, width, LANES):
        rows.store(j * LANES, borders.load(j))
        rows.store(stride + j * LANES, borders.load(width + j))


@unrolled
def _into_lanes(
    systems: Pointer, stride: Value, size: Value, base: Pointer, width: Value, penalties: Pointer
) -> None:
    """Transpose the interleaved matrices in place, and add the base and the penalties."""
    for i in loop(0, size + 2):
        row, in_matrix = systems + i * stride, i < size
        for j in loop(0, in_matrix.choose(i + 1, size), LANES):
            block = row + j * LANES
            for c, column in enumerate(transposed([block.load(r * LANES) for r in range(LANES)])):
                block.store(c * LANES, column)
        with when(in_matrix):
            for j in loop(0, i + 1):
                row.store(j * LANES, row.load(j * LANES) + base[i * width + j])
            row.store(i * LANES, row.load(i * LANES) + penalties.load())


@unrolled
def _solve_bias(
    systems: Pointer, stride: Value, size: Value, lanes: Pointer, bias_penalty: Value
) -> None:
    """The last step of the bordered factorisation, so that a bias costs no padded column."""
    rhs, column = borders = rows_from(systems, stride, size, 2)
    (rhs_rhs, _), (column_rhs, column_column) = products(borders, borders, size * LANES)
    pivot = (lanes.load(BIAS_DIAGONAL * LANES) - column_column).call("maxnum", bias_penalty)
    target = lanes.load(TARGET_SUM * LANES) - column_rhs
    bias = (bias_penalty > 0.0).choose(target / pivot, 0.0)
    lanes.store(BIAS * LANES, bias)
    lanes.store(GAIN * LANES, rhs_rhs + bias * target)
    for j in loop(0, size * LANES, LANES):
        rhs.store(j, rhs.load(j) - bias * column.load(j))
