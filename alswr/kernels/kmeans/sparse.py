"""Sparse rows against a table that has a column for each centroid."""

from typing import Any

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.vector import at


@kernel
def scale_columns(
    sums: np.ndarray, factors: np.ndarray, table: np.ndarray, squares: np.ndarray
) -> None:
    """Fill the table with the sums times their factors, and add up each column's squares."""
    count = len(factors)
    for j in range(len(sums)):
        source, target = at(sums, j * count), at(table, j * table.shape[1])
        for c in range(count):
            target[c] = value = np.float32(source[c] * at(factors, 0)[c])
            at(squares, 0)[c] += np.float64(value) * np.float64(value)


@kernel
def choose(dots: np.ndarray, halves: np.ndarray, labels: np.ndarray) -> None:
    """Each row's centroid with the highest x·c − |c|²/2, and the first of equal ones."""
    for r in range(len(labels)):
        own, best, label = at(dots, r * dots.shape[1]), np.float32(-np.inf), 0
        for c in range(len(halves)):
            score = own[c] - at(halves, 0)[c]
            label, best = c if score > best else label, max(score, best)
        labels[r] = label


@kernel
def measure(
    rows: Any, table: np.ndarray, squares: np.ndarray, labels: np.ndarray, out: np.ndarray
) -> None:
    """Each row's squared distance to its centroid, which is exactly 0 if they are equal."""
    starts, columns, values = rows
    for r in range(len(labels)):
        own, inside, covered = at(table, labels[r]), 0.0, 0.0
        for entry in range(starts[r], starts[r + 1]):
            theirs = np.float64(own[at(columns, 0)[entry] * table.shape[1]])
            inside += (at(values, 0)[entry] - theirs) ** 2
            covered += theirs * theirs
        out[r] = inside + max(squares[labels[r]] - covered, 0.0)
