"""Hashes of ids as typed. They need no dictionary, and no library's version changes them."""

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.hashing import mix


@kernel
def hash_texts(text: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        key = mix(0, starts[row + 1] - starts[row])
        for place in range(starts[row], starts[row + 1]):
            key = mix(key, text[place])
        keys[row] = np.int64(key)


@kernel
def mix_into(keys: np.ndarray, more: np.ndarray) -> None:
    """Each key becomes a hash of itself and its number in `more`, from 0 up to 2⁶³."""
    for row in range(len(keys)):
        keys[row] = np.int64(mix(keys[row], more[row]) >> np.uint64(1))
