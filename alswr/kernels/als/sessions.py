"""Averages a user's errors around given moments."""

from typing import NamedTuple

import numpy as np

from alswr.kernels.als.problem import dot
from alswr.kernels.compiling import kernel
from alswr.kernels.shape import LANES
from alswr.kernels.vector import at


class Rated(NamedTuple):
    """Some users' ratings, with the model that predicts them."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    """NaN for a rating that is held out."""
    steps: np.ndarray
    """Times, of which 0 is unknown."""
    users: np.ndarray
    user_bias: np.ndarray
    items: np.ndarray
    item_bias: np.ndarray
    mean: np.float32


@kernel
def nearby_errors(
    rated: Rated,
    rows: np.ndarray,
    moments: np.ndarray,
    rates: np.ndarray,
    damping: np.float32,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each row, moment and rate: Σ w·error / (Σ w + damping), with w = 1 / (1 + (rate·gap)²).

    Equal rows should come together. The scratch has four rows, LANES longer than any user's.
    """
    width, size, one = rated.items.shape[1], scratch.shape[1], np.float32(1)
    errors, counted = at(scratch, 0), at(scratch, size)
    gaps, weights = at(scratch, 2 * size), at(scratch, 3 * size)
    for asked in range(len(rows)):
        row = rows[asked]
        start, length = rated.starts[row], rated.starts[row + 1] - rated.starts[row]
        steps = at(rated.steps, start)
        if asked == 0 or row != rows[asked - 1]:
            for t in range(length + LANES):
                errors[t] = counted[t] = 0
            for t in range(length):
                item, value = rated.columns[start + t], rated.values[start + t]
                if steps[t] != 0 and not np.isnan(value):
                    score = dot(at(rated.users, row * width), at(rated.items, item * width), width)
                    score += rated.mean + rated.user_bias[row] + rated.item_bias[item]
                    errors[t], counted[t] = value - score, one
        moment = moments[asked]
        for t in range(length):
            gaps[t] = np.float64(steps[t]) - moment
        for scale in range(len(rates)):
            rate = rates[scale]
            for t in range(length):
                weights[t] = one / (one + (rate * gaps[t]) * (rate * gaps[t]))
            total = dot(weights, counted, length) + damping
            out[asked, scale] = dot(weights, errors, length) / total
