"""Takes from ranked lists no more items of one group than its quota."""

import numpy as np

from alswr.kernels.compiling import kernel


@kernel
def within_quotas(
    ids: np.ndarray, starts: np.ndarray, groups: np.ndarray, room: np.ndarray, kept: np.ndarray
) -> None:
    """Fill `kept` with the places of each row's first items whose groups all have room.

    Item i is in the groups from starts[i] up to starts[i + 1]. `room` ends as it began.
    """
    for row in range(len(ids)):
        count = 0
        for place in range(ids.shape[1]):
            item = ids[row, place]
            if item < 0 or count == kept.shape[1]:
                break
            fits = True
            for entry in range(starts[item], starts[item + 1]):
                fits &= room[groups[entry]] > 0
            if fits:
                for entry in range(starts[item], starts[item + 1]):
                    room[groups[entry]] -= 1
                kept[row, count] = place
                count += 1
        for place in range(count):
            item = ids[row, kept[row, place]]
            for entry in range(starts[item], starts[item + 1]):
                room[groups[entry]] += 1
