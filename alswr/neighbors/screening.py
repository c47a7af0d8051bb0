"""Spares most of the exact products between two parts of a table of dense vectors."""

from typing import Any

import numpy as np

from alswr.kernels import screened
from alswr.kernels.shape import aligned_zeros, padded
from alswr.kernels.tiles import PANEL, TILE_ROWS
from alswr.linalg.coding import Coded, fits_bytes
from alswr.linalg.dense_topk import row_norms
from alswr.parallel.threads import Threads

_SAFE_NORMS = 1e-9, 1e9
"""Within these, no term of the bound vanishes or overflows in float32."""


class ScreenedPart:
    """The operands of `meet_blocks` for some rows, and their codes."""

    def __init__(self, part: tuple[Any, ...]) -> None:
        self._part, (vectors, biases, self._floors, *_) = part, part
        self._rounding = (vectors.shape[1] + 32) * 2.0**-21
        centre = np.zeros(vectors.shape[1], np.float32)
        self._coded = Coded.of(Threads(1), vectors, centre, [slice(None)])
        self._biases = biases + np.abs(biases) * np.float32(self._rounding)
        self._panels = self._coded.in_panels(self._biases, np.nan)

    def meets(self, other: ScreenedPart) -> bool:
        """Offer their pairs to both sides' lists, unless too few could be ruled out."""
        rows, columns = len(self._floors), len(other._floors)
        floors = aligned_zeros(padded(columns, PANEL))
        floors[:columns] = other._floors
        pairs = np.empty((rows * columns // screened.SURVIVING + screened.BATCH, 2), np.int32)
        left, right = (*self._coded, self._biases, self._floors), (*other._panels, floors)
        masks = np.empty(TILE_ROWS, np.int64)
        count = screened.list_survivors(left, right, self._rounding, pairs, masks)
        if count > 0:
            scores = aligned_zeros(screened.BATCH)
            screened.offer_pairs(self._part, other._part, pairs, count, scores)
        return count >= 0


def can_screen(vectors: np.ndarray) -> bool:
    if not fits_bytes(vectors.shape[1]):
        return False
    norms = row_norms(vectors)
    return bool(np.all((norms == 0) | (norms == norms.clip(*_SAFE_NORMS))))
