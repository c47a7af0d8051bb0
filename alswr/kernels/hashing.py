"""Random numbers that are functions of a seed and a place, so that no layout can change them."""

from typing import Any

import numpy as np

from alswr.kernels.compiling import kernel, routine


@routine
def mix(key: Any, more: Any) -> Any:
    """64 well-mixed bits from two integers, by SplitMix64's finaliser."""
    bits = np.uint64(key) + (np.uint64(more) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@routine
def fraction(bits: Any) -> Any:
    """Uniform on [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel
def add_noise(vectors: np.ndarray, factors: int, first_row: int, seed: int, scale: float) -> None:
    """Add uniform noise whose standard deviation is `scale`."""
    for row in range(len(vectors)):
        key = mix(mix(seed, 0), first_row + row)
        for j in range(factors):
            vectors[row, j] += (fraction(mix(key, j)) - 0.5) * (12**0.5 * scale)


@kernel
def pick_entries(
    starts: np.ndarray,
    columns: np.ndarray,
    first_row: int,
    rows_are_users: bool,
    seed: int,
    shares: tuple[float, float],
    picked: np.ndarray,
) -> None:
    """Pick a share of the users, and a share of their entries, alike by rows and by columns."""
    salt = mix(seed, 1)
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            own, other = first_row + row, np.int64(columns[entry])
            user = mix(salt, own if rows_are_users else other)
            pair = mix(user, other if rows_are_users else own)
            picked[entry] = (fraction(user) < shares[0]) & (fraction(pair) < shares[1])
