"""The steps of conjugate gradient on loadings, in which every column is a problem of its own.

A table has `count` columns of factors, and then, if there are biases, one for them.
"""

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.vector import at


@kernel
def weigh_gaps(
    vectors: np.ndarray,
    bias: np.ndarray,
    fitted: np.ndarray,
    weights: np.ndarray,
    count: int,
    out: np.ndarray,
) -> None:
    """out = weight·(vector − fitted). A bias weighs 1, and `bias` is empty if there are none."""
    width = out.shape[1]
    for row in range(len(out)):
        x, p = at(vectors, row * vectors.shape[1]), at(fitted, row * width)
        gaps, weight = at(out, row * width), weights[row]
        for j in range(count):
            gaps[j] = weight * (x[j] - p[j])
        if len(bias):
            gaps[count] = bias[row] - p[count]


@kernel
def precondition(
    table: np.ndarray,
    earlier: np.ndarray,
    loadings: np.ndarray,
    mass: np.ndarray,
    ridge: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With r = table − ridge·loadings, the table becomes z = r / (mass + ridge).

    The first row of `sums` gets r·z, and the second r·earlier, unless `earlier` is empty.
    """
    width = table.shape[1]
    ridges, sizes, overlaps = at(ridge, 0), at(sums, 0), at(sums, width)
    for row in range(len(table)):
        cells, own, heft = at(table, row * width), at(loadings, row * width), mass[row]
        along = at(earlier, row * width)
        for j in range(width):
            cells[j] -= ridges[j] * own[j]
        for j in range(width if len(earlier) else 0):
            overlaps[j] += np.float64(cells[j] * along[j])
        for j in range(width):
            residual = cells[j]
            cells[j] = scaled = residual / (heft + ridges[j])
            sizes[j] += np.float64(residual * scaled)


@kernel
def add_squares(table: np.ndarray, weights: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Each column's weighted squares. A bias weighs 1, as does all if `weights` is empty."""
    width, totals = table.shape[1], at(sums, 0)
    for row in range(len(table)):
        cells = at(table, row * width)
        weight = weights[row] if len(weights) else np.float32(1)
        for j in range(count):
            totals[j] += np.float64(weight * cells[j] * cells[j])
        if count < width:
            totals[count] += np.float64(cells[count] * cells[count])


@kernel
def advance(table: np.ndarray, direction: np.ndarray, strides: np.ndarray) -> None:
    """table += direction, times a stride for each column."""
    width, steps = table.shape[1], at(strides, 0)
    for row in range(len(table)):
        cells, along = at(table, row * width), at(direction, row * width)
        for j in range(width):
            cells[j] += steps[j] * along[j]
