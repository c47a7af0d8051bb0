"""A checksum of rows that can be added up in any order."""

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.hashing import mix


@kernel
def fingerprint(starts: np.ndarray, words: np.ndarray, first_row: int) -> int:
    """The sum, modulo 2⁶⁴, of a hash of each 32-bit word with its row and its place there."""
    total = np.uint64(0)
    for row in range(len(starts) - 1):
        key, own = mix(0, first_row + row), words[starts[row] : starts[row + 1]]
        for place in range(len(own)):
            total += mix(key, place << 32 | np.int64(np.uint32(own[place])))
    return total  # type: ignore[return-value]
