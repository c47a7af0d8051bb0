"""Dense rows as the codes by which most pairs are ruled out before they are measured."""

from typing import NamedTuple

import numpy as np

from alswr.kernels import codes
from alswr.kernels.shape import aligned_zeros, padded
from alswr.kernels.tiles import PANEL
from alswr.parallel.threads import Threads

# Narrow rows are too crowded for bytes to tell apart, and very wide ones overflow their sums.
_BYTE_WIDTHS = range(17, 1 << 15)


class Coded(NamedTuple):
    words: np.ndarray
    """For each row its floats, or else int32 with four bytes each."""
    terms: np.ndarray

    @classmethod
    def of(
        cls, threads: Threads, rows: np.ndarray, centre: np.ndarray, tasks: list[slice]
    ) -> Coded:
        count, width = rows.shape
        length, dtype = (padded(width) // 4, np.int32) if fits_bytes(width) else (width, np.float32)
        words, terms = np.empty((count, length), dtype), np.empty((count, codes.TERMS), "f4")

        def run(own: slice) -> None:
            codes.encode(rows[own], centre, words[own], terms[own], aligned_zeros(padded(width)))

        threads.map(run, tasks)
        return cls(words, terms)

    def in_panels(self, first: np.ndarray, filler: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The panels, their edges, which begin with `first`, and the worst relative loss."""
        (words, terms), count = self, len(first)
        edges = np.zeros((count, 4), np.float32)
        edges[:, 0], edges[:, 1:3] = first, terms[:, [codes.SCALE, codes.NORM]]
        if words.dtype == np.int32:
            signed = (words.view(np.uint8) ^ codes.BYTE_ZERO).view(np.int8)
            by_sum = signed.reshape(count, -1, 32 // codes.SUM_BITS, codes.SUM_BITS // 8)
            starts = -codes.BYTE_ZERO * np.einsum("nwsb->ns", by_sum, dtype=np.int32)
            edges.view(np.int32)[:, 3:] = starts.astype(f"i{codes.SUM_BITS // 8}").view(np.int32)
            words = signed.view(np.int32)
        edges = _in_panels(edges)
        edges[-1, 0, count % PANEL or PANEL :] = filler
        losses = terms[:, codes.LOSS] / np.maximum(terms[:, codes.NORM], 2.0**-100)
        return _in_panels(words), edges, losses.max()


def fits_bytes(width: int) -> bool:
    return codes.HAS_BYTE_PRODUCT and width in _BYTE_WIDTHS


def _in_panels(rows: np.ndarray) -> np.ndarray:
    panels = aligned_zeros(padded(len(rows), PANEL) // PANEL, rows.shape[1], PANEL).view(rows.dtype)
    whole = np.zeros((len(panels) * PANEL, rows.shape[1]), rows.dtype)
    whole[: len(rows)] = rows
    panels[:] = whole.reshape(len(panels), PANEL, -1).transpose(0, 2, 1)
    return panels
