"""Dense blocks with many rows and few columns, whose rows may be sharded over ranks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from alswr.kernels.hashing import add_noise
from alswr.kernels.shape import aligned_zeros
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans
from alswr.parallel.threads import serial_blas

_BLOCK_ROWS = 2048
_DEPENDENT = 1e-10
"""A direction with less than this share of the largest one's square is only rounding."""


def noise(first_row: int, rows: int, columns: int, seed: int) -> np.ndarray:
    """Random rows that depend only on their numbers and the seed."""
    add_noise(block := aligned_zeros(rows, columns), columns, first_row, seed, 1.0)
    return block


def gathered(group: Group, own: np.ndarray, partition: Partition) -> np.ndarray:
    """Collective. All ranks' rows, aligned for the kernels. A lone rank gets its own array."""
    out = aligned_zeros(partition.total, own.shape[1]) if group.size > 1 else None
    return group.allgatherv(own, partition, out)


def over_blocks[Result](
    group: Group, rows: int, function: Callable[[slice], Result]
) -> list[Result]:
    """Map over runs of rows that do not depend on the threads. There is at least one."""
    runs = list(spans(rows, max(_BLOCK_ROWS, rows // 256))) or [(0, 0)]
    with serial_blas():
        return group.threads.map(lambda span: function(slice(*span)), runs)


def inner(group: Group, left: Sequence[np.ndarray], right: np.ndarray) -> np.ndarray:
    """Collective. [left₀ left₁ ...]ᵀ·right, added up in float64."""

    def part(own: slice) -> np.ndarray:
        return np.vstack([block[own].T @ right[own] for block in left])

    return group.sum(np.sum(over_blocks(group, len(right), part), 0, np.float64))


def gramian(group: Group, block: np.ndarray) -> np.ndarray:
    """Collective. blockᵀ·block, wholly in float64."""

    def part(own: slice) -> np.ndarray:
        precise = block[own].astype(np.float64)
        return precise.T @ precise

    return group.sum(sum(over_blocks(group, len(block), part)))


def combined(
    group: Group, blocks: Sequence[np.ndarray], weights: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """[block₀ block₁ ...]·weights, added to `out` if that is given."""
    total = aligned_zeros(len(blocks[0]), weights.shape[1]) if out is None else out
    cuts = np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int)
    parts = np.split(np.ascontiguousarray(weights, blocks[0].dtype), cuts)

    def add(own: slice) -> None:
        for block, part in zip(blocks, parts, strict=True):
            total[own] += block[own] @ part

    over_blocks(group, len(total), add)
    return total


def eigen(
    group: Group, matrix: np.ndarray, count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Collective. The largest values and their vectors, from the upper triangle, on every rank."""
    found: Any = None
    if group.is_root:
        with serial_blas():
            values, vectors = np.linalg.eigh(matrix, "U")
        found = values[::-1][:count], np.ascontiguousarray(vectors[:, ::-1][:, :count])
    return group.broadcast(found)


def eigenvalues(group: Group, matrix: np.ndarray) -> np.ndarray:
    """Collective. All of the same values, at a third of the cost."""
    with serial_blas():
        return group.broadcast(np.linalg.eigvalsh(matrix, "U")[::-1] if group.is_root else matrix)


def orthonormal(
    group: Group, block: np.ndarray, fresh: Callable[[int], np.ndarray], basis: Sequence = ()
) -> np.ndarray:
    """Collective. As many orthonormal columns, spanning what the block adds to a `basis`.

    Where it adds too few directions, `fresh(count)` supplies random ones. The block is used up.
    """
    while True:
        before = None
        if basis:
            shares = inner(group, basis, block)
            before = (shares**2).sum(0)
            combined(group, basis, -shares, block)
        products = gramian(group, block)
        squares = products.diagonal()
        scales = 1 / np.sqrt(np.where(squares > 1e-60, squares, np.inf))
        values, vectors = eigen(group, products * np.outer(scales, scales))
        kept = values > _DEPENDENT * max(values[0], 1)
        vectors, lengths = vectors[:, kept], np.sqrt(values[kept])
        if not kept.all():
            found = combined(group, [block], scales[:, None] * vectors / lengths)
            block = np.hstack([found, fresh(int((~kept).sum()))])
            continue
        # The symmetric choice changes little when the block does, unlike the eigenvectors.
        block = combined(group, [block], scales[:, None] * (vectors / lengths) @ vectors.T)
        # A short or nearly dependent remainder magnifies rounding, and needs a further turn.
        shrunk = 0 if before is None else (before * scales**2).max()
        if (1 + shrunk) / values[-1] < 100:
            return block
