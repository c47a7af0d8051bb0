"""Puts each row's entries in order of time."""

import numpy as np

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.vector import at


@kernel
def sort_by_time(
    starts: np.ndarray,
    times: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """In place, and equal times keep their order. `scratch` has room for the longest row twice."""
    for row in range(len(starts) - 1):
        start, length = starts[row], starts[row + 1] - starts[row]
        own, ascending = at(times, start), True
        for i in range(1, length):
            ascending &= own[i - 1] <= own[i]
        if ascending:
            continue
        order, spare = at(scratch, 0), at(scratch, length)
        for i in range(length):
            order[i] = i
        width = 1
        while width < length:
            for low in range(0, length, 2 * width):
                _merge(
                    own, order, spare, low, min(low + width, length), min(low + 2 * width, length)
                )
            order, spare, width = spare, order, 2 * width
        _permute(own, order, spare, length)
        _permute(at(columns, start), order, spare, length)
        _permute(at(values, start), order, spare, length)


@routine
def _merge(
    keys: np.ndarray, source: np.ndarray, target: np.ndarray, low: int, middle: int, high: int
) -> None:
    left, right = low, middle
    for place in range(low, high):
        first, second = source[min(left, middle - 1)], source[min(right, high - 1)]
        takes_left = (right >= high) | ((left < middle) & (keys[first] <= keys[second]))
        target[place] = first if takes_left else second
        left += takes_left
        right += not takes_left


@routine
def _permute(cells: np.ndarray, order: np.ndarray, spare: np.ndarray, length: int) -> None:
    for i in range(length):
        spare[i] = cells[order[i]]
    for i in range(length):
        cells[i] = spare[i]
