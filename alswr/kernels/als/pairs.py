"""Scores given pairs of rows."""

import numpy as np

from alswr.kernels.als.problem import dot
from alswr.kernels.compiling import kernel
from alswr.kernels.vector import at


@kernel
def add_products(
    left: np.ndarray,
    right: np.ndarray,
    left_rows: np.ndarray,
    right_rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add each pair's dot product, unless one of its rows is -1. The vectors are padded."""
    width = left.shape[1]
    for i in range(len(scores)):
        if left_rows[i] >= 0 and right_rows[i] >= 0:
            scores[i] += dot(
                at(left, left_rows[i] * width), at(right, right_rows[i] * width), width
            )
