"""Random numbers that are hashes of global row numbers, so that no layout changes them."""

import numpy as np

from alswr.kernels.keys import mix_into


def uniform_draws(numbers: np.ndarray, seed: int, *salts: int) -> np.ndarray:
    """A draw from 0 to 1 for each number. Other salts give independent ones."""
    keys = np.full(len(numbers), seed, np.int64)
    for salt in salts:
        mix_into(keys, np.full_like(keys, salt))
    mix_into(keys, numbers)
    return keys / 2.0**63
