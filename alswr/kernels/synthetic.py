"""Draws skewed, low-rank ratings. Every draw is a hash, so no table of users or items is held."""

from typing import Any

import numpy as np

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.hashing import fraction, mix

GENRES = 12
_TASTE_DIMENSIONS = 7
_LOYALTY = 0.6
_REDRAWS = 8


@kernel
def draw(
    starts: np.ndarray,
    first_user: int,
    spacing: int,
    seed: int,
    taken: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
) -> None:
    """Fill consecutive users' items, as ranks of popularity, and their ratings.

    `starts` counts entries over the whole data set. Every `spacing`-th entry takes the next item in
    turn, so that all occur. `taken` is a false flag for each item, and is left so.
    """
    item_count, item_seed, user_seed = len(taken), mix(seed, 1), mix(seed, 2)
    # Popularity falls as (rank + head)^-1.5, which gives the top tenth about 80% of the ratings.
    head = item_count / 150 + 1
    reach = 1 - (1 + item_count / head) ** -0.5
    for row in range(len(starts) - 1):
        user = mix(user_seed, first_user + row)
        favourites = int(fraction(mix(user, 0)) * GENRES), int(fraction(mix(user, 1)) * GENRES)
        start = place = starts[row] - starts[0]
        stop = starts[row + 1] - starts[0]
        for item in range(-(-starts[row] // spacing), -(-starts[row + 1] // spacing)):
            if item < item_count:
                items[place], taken[item] = item, True
                place += 1
        bits = mix(user, 2)
        while place < stop:
            item = 0
            for _ in range(_REDRAWS):
                bits = mix(bits, 0)
                item = int(head / (1 - reach * fraction(bits)) ** 2 - head)
                if np.int64(bits & np.uint64(255)) < 256 * _LOYALTY:
                    item += favourites[np.int64(bits >> np.uint64(8)) & 1] - item % GENRES
                item = min(item, item_count - 1)
                if not taken[item]:
                    break
            if taken[item]:
                item = int(fraction(mix(bits, 1)) * item_count)
            while taken[item]:
                item = (item + 1) % item_count
            items[place], taken[item] = item, True
            place += 1
        for place in range(start, stop):
            item = items[place]
            taken[item] = False
            bonus = 0.6 if item % GENRES in favourites else 0.0
            ratings[place] = _rating(user, mix(item_seed, item), bonus)


@routine
def _rating(user: Any, item: Any, bonus: float) -> float:
    """Half stars. Byte 0 of a hash is a bias, and the others are a vector."""
    noise = mix(user, item)
    score = 3.1 + bonus + 0.6 * (_byte(user, 0) + _byte(item, 0))
    score += 0.6 * (_byte(noise, 0) + _byte(noise, 1) + _byte(noise, 2))
    for j in range(1, _TASTE_DIMENSIONS + 1):
        score += 0.6 * _byte(user, j) * _byte(item, j)
    return min(max(np.rint(2 * score) / 2, 0.5), 5.0)


@routine
def _byte(bits: Any, index: int) -> float:
    """Uniform from -1 to 1."""
    return np.int64(bits >> np.uint64(8 * index) & np.uint64(255)) / 127.5 - 1
