"""What a half-step regresses on: the other side's vectors, and their Gramian YᵀY."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alswr.kernels.als import rotation
from alswr.kernels.shape import aligned_zeros
from alswr.linalg.factors import Factors
from alswr.parallel.group import Group
from alswr.parallel.partition import spans
from alswr.parallel.threads import Threads, serial_blas

_BLOCK_FLOATS = 1 << 18


@dataclass(frozen=True)
class Regressors:
    """The fixed vectors that a rank's entries refer to, and what all rows' problems share."""

    table: np.ndarray
    bias: np.ndarray
    count: int
    base: np.ndarray
    typical: np.ndarray
    basis: tuple[np.ndarray, np.ndarray] | None
    """If the table is in the eigenbasis of YᵀY, the rotations into and out of that basis."""


@dataclass(frozen=True)
class Gramian:
    """What the problems of all rows share, for one state of the other side.

    In the eigenbasis YᵀY is diagonal. That spares conjugate gradient a k × k product in every step,
    gives it a preconditioner, and lets short implicit rows be solved in their dual form.
    """

    count: int
    unrotated_base: np.ndarray
    base: np.ndarray
    typical: np.ndarray
    axes: np.ndarray | None = None
    """The eigenvectors, as columns, if `base` is in their basis."""

    @classmethod
    def of(cls, group: Group, local: Factors, *, implicit: bool, diagonalise: bool) -> Gramian:
        """Collective."""
        count, width, axes = local.count, local.vectors.shape[1], None
        (unrotated, base), typical = aligned_zeros(2, width, width), aligned_zeros(width)
        if implicit or diagonalise:
            # Rounding the float64 sum hides the order in which the ranks' parts were added.
            gram = whole = group.sum(_gram(group.threads, local.unpadded)).astype(np.float32)
            if diagonalise and np.isfinite(gram).all():
                with serial_blas():
                    spectrum = np.linalg.eigh(gram.astype(np.float64)) if group.is_root else None
                strengths, axes = group.broadcast(spectrum)  # type: ignore[misc]
                gram = np.diag(np.maximum(strengths, 0))
                typical[:count] = gram.diagonal() / max(group.sum(len(local.vectors)), 1)
            if implicit:
                unrotated[:count, :count], base[:count, :count] = whole, gram
        return cls(count, unrotated, base, typical, axes)

    def rotated(self, threads: Threads, rows: np.ndarray, *, in_place: bool = False) -> np.ndarray:
        """Rows of the other side, in the basis of `base`."""
        if self.axes is None:
            return rows
        out = rows if in_place else aligned_zeros(*rows.shape)
        rotate(threads, rows, rotation.packed(self.axes), out)
        return out

    def regressors(self, rotated: np.ndarray, bias: np.ndarray) -> Regressors:
        axes = self.axes
        basis = None if axes is None else (rotation.packed(axes), rotation.packed(axes.T))
        return Regressors(rotated, bias, self.count, self.base, self.typical, basis)


def prepare_regressors(
    group: Group,
    local: Factors,
    fetch: Callable[[np.ndarray], np.ndarray],
    *,
    implicit: bool,
    diagonalise: bool,
) -> Regressors:
    """Collective. `fetch` turns each rank's own rows into the table that it needs."""
    gramian = Gramian.of(group, local, implicit=implicit, diagonalise=diagonalise)
    rotated = gramian.rotated(group.threads, local.vectors)
    return gramian.regressors(fetch(rotated), fetch(local.bias))


def rotate(threads: Threads, rows: np.ndarray, strips: np.ndarray, out: np.ndarray) -> None:
    def rotate_block(span: tuple[int, int]) -> None:
        block, scratch = slice(*span), aligned_zeros(2 * rotation.ROWS, rows.shape[1])
        rotation.rotate(rows[block], strips, out[block], scratch)

    threads.map(rotate_block, spans(len(rows), _BLOCK_FLOATS // rows.shape[1]))


def _gram(threads: Threads, rows: np.ndarray) -> np.ndarray:
    count = rows.shape[1]

    def share_gram(share: np.ndarray) -> np.ndarray:
        total = np.zeros((count, count))
        for start, stop in spans(len(share), max(1024, _BLOCK_FLOATS // 4 // count)):
            block = share[start:stop].astype(np.float64)
            total += block.T @ block
        return total

    shares = np.array_split(rows, min(threads.count, 1 + rows.size // _BLOCK_FLOATS))
    with serial_blas():
        return np.sum(threads.map(share_gram, shares), axis=0)
