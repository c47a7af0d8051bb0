"""The truncated singular value decomposition A ≈ U·Σ·Vᵀ of rows that are sharded over ranks."""

import itertools
from dataclasses import dataclass

import numpy as np

from alswr.linalg import tall
from alswr.linalg.centred import CentredMatrix
from alswr.linalg.krylov import leading_subspace
from alswr.parallel.group import Group
from alswr.parallel.threads import serial_blas

# Up to these sizes, forming AᵀA is about as quick as iterating, and exact.
_EXACT_WIDTH, _EXACT_SPARSE_PRODUCTS = 1024, 1 << 31
_WIDE = 2
_EQUAL = 2e-6
"""Values this close count as one repeated value."""


@dataclass(frozen=True)
class Decomposition:
    values: np.ndarray
    left: np.ndarray
    """This rank's rows of U·Σ."""
    right: np.ndarray
    """All of V."""
    iterations: int | None
    """None if it is exact."""


def decompose(
    matrix: CentredMatrix,
    rank: int,
    oversample: int,
    iterations: int | None = None,
    tolerance: float = 0.001,
    seed: int = 0,
) -> Decomposition:
    """Collective."""
    group, width = matrix.group, matrix.width
    is_small = not matrix.is_sparse or matrix.height * width**2 <= _EXACT_SPARSE_PRODUCTS
    if iterations is None and width <= _EXACT_WIDTH and is_small:
        squares, basis = tall.eigen(group, matrix.gramian())
        values = _roots(squares, 1e-7)
        basis = basis[:, : max(rank, _run_ends(values)[rank - 1] * bool(values[rank - 1]))]
        basis, rotation = np.ascontiguousarray(basis), np.eye(basis.shape[1])
        image = matrix.times(basis)
    else:
        basis, iterations = _right_basis(matrix, rank, oversample, iterations, tolerance, seed)
        image = matrix.times(basis)
        squares, rotation = tall.eigen(group, tall.gramian(group, image))
        values = _roots(squares, 1e-6)
    alone, found = group.alone(), int(np.count_nonzero(values[:rank]))
    rotation = _unique(alone, basis, rotation, values[: basis.shape[1]])[:, :rank]
    rotation[:, found:] = 0
    right = tall.combined(alone, [basis], rotation)
    if found < rank:  # the data does not choose these vectors, and rounding must not
        kept = [right[:, :found]] if found else []
        spare = tall.noise(0, width, rank - found, 1)
        right[:, found:] = tall.orthonormal(
            alone, spare, lambda n: tall.noise(0, width, n, 2), kept
        )
    right *= (signs := group.broadcast(_signs(right)))
    left = tall.combined(group, [image], rotation * signs)
    if matrix.unit != 1:
        left *= np.float32(matrix.unit)
    return Decomposition(values[:rank] * matrix.unit, left, right, iterations)


def _right_basis(
    matrix: CentredMatrix,
    rank: int,
    oversample: int,
    iterations: int | None,
    tolerance: float,
    seed: int,
) -> tuple[np.ndarray, int]:
    """Collective. Whole orthonormal vectors that nearly span V, and the iterations that ran."""
    group, columns = matrix.group, matrix.columns
    # Keeping blocks orthogonal is most of the work if their side is long.
    is_wide = matrix.is_sparse and matrix.width > _WIDE * matrix.height

    def multiply(block: np.ndarray) -> np.ndarray:
        if is_wide:
            return matrix.times(matrix.transposed_times(block))
        return matrix.gram_times(tall.gathered(group, block, columns))

    shards = matrix.shards if is_wide else columns
    size = min(rank + oversample, shards.total)
    basis, done = leading_subspace(group, shards, multiply, rank, size, iterations, tolerance, seed)
    if is_wide:
        seeds = itertools.count()
        basis = tall.orthonormal(
            group,
            matrix.transposed_times(basis)[columns.own],
            lambda count: tall.noise(columns.start, columns.size, count, next(seeds)),
        )
    return tall.gathered(group, basis, columns), done


def _roots(squares: np.ndarray, rounding: float) -> np.ndarray:
    """Those under that share of the largest are 0."""
    values = np.sqrt(np.maximum(squares, 0))
    return np.where(values > rounding * values[0], values, 0)


def _run_ends(values: np.ndarray) -> np.ndarray:
    """For each value, where its run of equal ones ends."""
    ends = np.flatnonzero(np.append(values[1:], -1) < values * (1 - _EQUAL)) + 1
    return np.repeat(ends, np.diff(ends, prepend=0))


def _unique(
    alone: Group, basis: np.ndarray, rotation: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Any rotation of a repeated value's vectors would do, so fixed random ones settle which."""
    rotation, ends = rotation.copy(), _run_ends(values)
    for end, count in zip(*np.unique(ends[values > 0], return_counts=True), strict=True):
        if count > 1:
            run = rotation[:, end - count : end]
            along = tall.inner(alone, [basis], tall.noise(0, len(basis), count, 0))
            with serial_blas():
                run[:] = run @ np.linalg.qr(run.T @ along).Q
    return rotation


def _signs(vectors: np.ndarray) -> np.ndarray:
    """Those that make each vector's largest entry positive, or the first of nearly equal ones."""
    sizes = np.abs(vectors)
    firsts = (sizes >= sizes.max(0) * np.float32(0.999)).argmax(0)
    return np.sign(vectors[firsts, np.arange(vectors.shape[1])])
