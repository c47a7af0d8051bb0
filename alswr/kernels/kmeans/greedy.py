"""The choice among candidate seeds."""

from typing import Any

import numpy as np

from alswr.kernels.compiling import kernel


@kernel
def pick(
    pairs: Any, weights: np.ndarray, costs: np.ndarray, gains: np.ndarray, picked: np.ndarray
) -> int:
    """Pick, one after another, the candidates that lower the weighted costs most.

    `pairs` has each candidate's rows and squared distances. Gains only fall, so a stale one is a
    bound, and they start as infinity. Returns how many candidates gained anything.
    """
    starts, rows, squares = pairs
    count, fresh = 0, -1
    while count < len(picked):
        best, highest = 0, gains[0]
        for candidate in range(len(gains)):
            if gains[candidate] > highest:
                best, highest = candidate, gains[candidate]
        if highest <= 0:
            break
        gain = 0.0
        for pair in range(starts[best], starts[best + 1]):
            row = rows[pair]
            if best == fresh:
                costs[row] = min(costs[row], squares[pair])
            gain += weights[row] * max(costs[row] - squares[pair], 0.0)
        if best == fresh:
            picked[count], count = best, count + 1
        gains[best], fresh = gain, best
    return count
