"""Multiplies rows by a square matrix. Unlike BLAS, it rounds a row alike wherever it stands."""

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.shape import LANES, SHAPE, aligned_zeros, padded
from alswr.kernels.vector import Pointer, Value, Variable, at, loop, splat, strips, unrolled

# Each vector of the matrix and each number of a row is loaded once for several products.
ROWS, _STRIPS = 6, SHAPE.registers // 8


def packed(matrix: np.ndarray) -> np.ndarray:
    """The matrix, padded and laid out one strip of LANES columns after another."""
    width = padded(len(matrix))
    square = np.zeros((width, width), np.float32)
    square[: len(matrix), : len(matrix)] = matrix
    columns = aligned_zeros(width // LANES, width, LANES)
    columns[:] = square.reshape(width, -1, LANES).swapaxes(0, 1)
    return columns


@kernel
def rotate(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
    """out = rows @ the `packed` matrix, where `out` may be `rows`. Scratch has 2 × ROWS rows."""
    width = rows.shape[1]
    source, product = at(scratch, 0), at(scratch, ROWS * width)
    for first in range(0, len(rows), ROWS):
        size = min(ROWS, len(rows) - first) * width
        _copy(source, at(rows, first * width), size)
        _multiply(product, source, matrix, width)
        _copy(at(out, first * width), product, size)


@unrolled
def _copy(target: Pointer, source: Pointer, size: Value) -> None:
    for j in loop(0, size, LANES):
        target.store(j, source.load(j))


@unrolled
def _multiply(product: Pointer, rows: Pointer, matrix: Pointer, width: Value) -> None:
    def multiply_strips(j: Value, count: int) -> None:
        totals = [[Variable(splat(0.0)) for _ in range(count)] for _ in range(ROWS)]
        for i in loop(0, width):
            columns = [matrix.load((j + c * LANES) * width + i * LANES) for c in range(count)]
            for r, row_totals in enumerate(totals):
                number = splat(rows[r * width + i])
                for total, column in zip(row_totals, columns, strict=True):
                    total.value += column * number
        for r, row_totals in enumerate(totals):
            for c, total in enumerate(row_totals):
                product.store(r * width + j + c * LANES, total.value)

    for j, count in strips(width, _STRIPS):
        multiply_strips(j, count)
