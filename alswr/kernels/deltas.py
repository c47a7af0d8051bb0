"""Codes 32-bit integers as narrow steps from each to the next."""

import numpy as np

from alswr.kernels.compiling import kernel


@kernel
def encode(numbers: np.ndarray, steps: np.ndarray, limit: int, wide: np.ndarray) -> int:
    """A step beyond ±limit is written as −limit − 1, and its number goes into `wide`.

    Returns how many numbers did, or -1 if they do not fit there.
    """
    previous, count = np.int64(0), 0
    for i in range(len(numbers)):
        step = np.int64(numbers[i]) - previous
        previous = np.int64(numbers[i])
        if abs(step) > limit:
            if count == len(wide):
                return -1
            step, wide[count] = np.int64(-limit - 1), previous
            count += 1
        steps[i] = step
    return count


@kernel
def decode(steps: np.ndarray, limit: int, wide: np.ndarray, numbers: np.ndarray) -> None:
    number, count = np.int64(0), 0
    for i in range(len(steps)):
        number += np.int64(steps[i])
        if steps[i] < -limit:
            number = np.int64(wide[count])
            count += 1
        numbers[i] = number
