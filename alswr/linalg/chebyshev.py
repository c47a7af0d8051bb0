"""The leading eigenvectors of a symmetric sparse matrix whose eigenvalues lie from -1 to 1.

Subspace iteration, with a Chebyshev polynomial that damps all below the block's last value. The
matrix is sharded by rows. Every product needs the whole block, so every rank keeps it, and the
result is the same on any ranks.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from alswr import progress
from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.sparse import SparseRows
from alswr.linalg import tall
from alswr.linalg.product import DistributedMatrix
from alswr.parallel.group import Group

_GAIN = 3000
"""How far one filter may lift the first eigenvector above the last, within float32's digits."""
_TOLERANCE, _ROUNDING = 0.01, 1e-6
_HIGHEST_DEGREE, _MOST_PRODUCTS = 1000, 20_000
_REORDERING_DEGREE = 30


def leading_eigenvectors(
    group: Group, rows: SparseRows, start: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Collective. The values and vectors of a block like `start`, of which `count` have converged.

    Rows that are all zeros in `start` and in the matrix stay so.
    """
    alone, seeds = group.alone(), itertools.count(seed // 2 + 1)
    is_used = start.any(1, keepdims=True)

    def fresh(columns: int) -> np.ndarray:
        return tall.noise(0, len(start), columns, next(seeds)) * is_used

    block, products = start, 0
    with progress.task("Finding eigenvectors") as advance:
        matrix = _Symmetric(group, rows, advance)
        while True:
            block = tall.orthonormal(alone, block, fresh)
            image = matrix.whole(DistributedMatrix(group, rows).times(block))
            image -= block  # what is left keeps its digits near the eigenvalue 1
            values, rotation = tall.eigen(group, tall.inner(alone, [block], image))
            squares = np.einsum("ij,ij->j", rotation, tall.gramian(alone, image) @ rotation)
            block = tall.combined(alone, [block], rotation)
            residuals = np.sqrt(np.maximum(squares - values**2, 0))[:count]
            gaps = np.maximum(values[:count] - values[-1], -values[:count] / 4)
            excess = group.broadcast((residuals / (_TOLERANCE * gaps + _ROUNDING)).max())
            if excess <= 1 or block.shape[1] == is_used.sum():
                return values + 1, block
            if products >= _MOST_PRODUCTS:
                group.say(f"The eigenvectors have not converged after {products:,} products")
                return values + 1, block
            cut = float(np.clip(1 + values[-1], -0.5, 1 - _ROUNDING))
            degree = math.acosh(min(_GAIN, 10 * excess)) / math.acosh((3 - cut) / (1 + cut))
            degree = min(math.ceil(degree), _HIGHEST_DEGREE)
            block, products = matrix.filtered(block, cut, degree), products + degree


class _Symmetric:
    """Creating it and every method are collective."""

    def __init__(self, group: Group, rows: SparseRows, advance: Callable[[float], None]) -> None:
        self._group, self._rows, self._advance = group, rows, advance
        self._shards = group.partition(len(rows))
        self._own = self._shards.own

    def whole(self, own: np.ndarray) -> np.ndarray:
        return tall.gathered(self._group, own, self._shards)

    def filtered(self, block: np.ndarray, cut: float, degree: int) -> np.ndarray:
        """The block times the polynomial that damps the values from -1 up to `cut`.

        It is of the fourth kind, which damps the far values most, as they make most of a residual.
        """
        from scipy.sparse import eye_array

        rows, own, middle, radius = self._rows, self._own, (cut - 1) / 2, (cut + 1) / 2
        identity = eye_array(len(rows), rows.width, k=own.start, dtype=np.float32, format="csr")
        rows = from_scipy(to_scipy(rows) - np.float32(middle) * identity)
        rows = replace(rows, values=rows.values * np.float32(2 / radius))
        places: np.ndarray | slice = slice(None)
        if degree >= _REORDERING_DEGREE:  # a row's entries keep their order, and so does its sum
            order, places = self._locality
            rows, block = rows.take(order[own] - own.start), block[order]
            rows = replace(rows, columns=places[rows.columns])
        matrix = DistributedMatrix(self._group, rows)
        before, block = block, self.whole(matrix.times(block) + block[own])
        for _ in range(degree - 1):
            following = matrix.times(block)
            following -= before[own]
            before, block = block, self.whole(following)
            self._advance(1)
        return block[places]

    @cached_property
    def _locality(self) -> tuple[np.ndarray, np.ndarray]:
        """An order of each rank's rows in which neighbours share the cache, and its inverse."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        inside = to_scipy(self._rows)[:, self._own]
        order = reverse_cuthill_mckee(inside, True) if len(self._rows) else np.zeros(0, np.int32)
        order = self._group.allgatherv(order.astype(np.int64) + self._own.start, self._shards)
        return order, np.argsort(order).astype(np.int32)
