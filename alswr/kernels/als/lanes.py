"""Cholesky's method on LANES systems at once, one in each lane, so that no lane ever idles.

Element (i, j) of all the systems is the vector at i·stride + j·LANES, for j ≤ i. Two border rows
follow the `size` rows of the matrix: the right-hand side, and the bias's column.
"""

from collections.abc import Sequence

import numpy as np

from alswr.kernels.shape import LANES, SHAPE, aligned_zeros, padded
from alswr.kernels.vector import Pointer, Value, Variable, loop, splat, unrolled

BLOCK = 4
"""Sizes are padded to a multiple of this."""

# A pivot that has shrunk this far is rounding noise, so its direction is left out.
_SINGULAR = 2e-6


def lane_rows(rows: int, columns: int) -> np.ndarray:
    """Scratch. One spare vector a row keeps the rows from sharing cache sets."""
    return aligned_zeros(rows, (padded(columns) + 1) * LANES)


def products(left: Sequence[Pointer], right: Sequence[Pointer], length: Value) -> list[list[Value]]:
    """Lane by lane, the dot product of each left row with each right row, over `length` floats."""
    step = BLOCK if SHAPE.registers >= 32 else BLOCK // 2
    totals = [[Variable(splat(0.0)) for _ in right] for _ in left]
    for first in range(0, len(right), step):
        for p in loop(0, length, LANES):
            columns = [row.load(p) for row in right[first : first + step]]
            for row, row_totals in zip(left, totals, strict=True):
                x = row.load(p)
                for total, y in zip(row_totals[first:], columns, strict=False):
                    total.value += x * y
    return [[total.value for total in row_totals] for row_totals in totals]


def rows_from(matrix: Pointer, stride: Value, first: Value, count: int = BLOCK) -> list[Pointer]:
    return [matrix + (first + r) * stride for r in range(count)]


@unrolled
def factorise(systems: Pointer, stride: Value, size: Value) -> None:
    """A becomes L, with inverses on its diagonal, and each border row v becomes L⁻¹v."""
    for j in loop(0, size, BLOCK):
        pivots, done = rows_from(systems, stride, j), j * LANES
        corner = [row + done for row in pivots]
        for r, known in enumerate(products(pivots, pivots, done)):
            solved = _substitute(corner[r], known[:r], corner)
            diagonal = corner[r].load(r * LANES)
            pivot = diagonal - known[r]
            for x in solved:
                pivot -= x * x
            inverse = splat(1.0) / pivot.call("sqrt")
            corner[r].store(r * LANES, (pivot > diagonal * _SINGULAR).choose(inverse, 0.0))
        for i in loop(j + BLOCK, size, BLOCK):
            _eliminate(rows_from(systems, stride, i), pivots, done)
        _eliminate(rows_from(systems, stride, size, 2), pivots, done)


def _eliminate(rows: list[Pointer], pivots: list[Pointer], done: Value) -> None:
    for row, known in zip(rows, products(rows, pivots, done), strict=True):
        _substitute(row + done, known, [pivot + done for pivot in pivots])


def _substitute(cells: Pointer, known: list[Value], corner: list[Pointer]) -> list[Value]:
    """Finish a row's cells under the diagonal block, given what earlier columns contribute."""
    solved: list[Value] = []
    for c, earlier in enumerate(known):
        x = cells.load(c * LANES) - earlier
        for p, previous in enumerate(solved):
            x -= previous * corner[c].load(p * LANES)
        solved.append(x * corner[c].load(c * LANES))
    for c, x in enumerate(solved):
        cells.store(c * LANES, x)
    return solved


@unrolled
def back_substitute(systems: Pointer, stride: Value, size: Value) -> None:
    """The first border row v becomes L⁻ᵀv."""
    x = systems + size * stride
    for step in loop(0, size):
        j = size - step - 1
        row = systems + j * stride
        solved = x.load(j * LANES) * row.load(j * LANES)
        x.store(j * LANES, solved)
        for p in loop(0, j * LANES, LANES):
            x.store(p, x.load(p) - solved * row.load(p))
