"""One pass over compressed rows."""

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.hashing import fraction, mix
from alswr.kernels.topk import offer
from alswr.kernels.vector import at


@kernel
def square_norms(starts: np.ndarray, values: np.ndarray, norms: np.ndarray) -> bool:
    """Fill `norms`. Returns whether twice every value fits an int8."""
    for row in range(len(norms)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += np.float64(at(values, 0)[entry]) ** 2
        norms[row] = total
    halves = True
    for entry in range(len(values)):
        twice = values[entry] * np.float32(2)
        halves &= (twice == np.rint(twice)) & (abs(twice) < 128)
    return halves


@kernel
def centre(starts: np.ndarray, values: np.ndarray, centred: np.ndarray) -> None:
    """Subtract the mean of each row's absolute values, as Mahout's Pearson does."""
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += abs(values[entry])
        mean = total / (starts[row + 1] - starts[row])
        for entry in range(starts[row], starts[row + 1]):
            centred[entry] = values[entry] - mean


@kernel
def copy_runs(starts: np.ndarray, source: np.ndarray, ends: np.ndarray, target: np.ndarray) -> None:
    """Fill the target from ends[r] up to ends[r + 1] with the source from starts[r] on."""
    for run in range(len(starts)):
        old, new = at(source, starts[run]), at(target, ends[run])
        for entry in range(ends[run + 1] - ends[run]):
            new[entry] = old[entry]


@kernel
def offer_rows(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, heaps: np.ndarray
) -> None:
    top = heaps.shape[1]
    for row in range(len(heaps)):
        for entry in range(starts[row], starts[row + 1]):
            offer(at(heaps, row * top), top, values[entry], columns[entry])


@kernel
def sample_rows(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    kept_starts: np.ndarray,
    kept_columns: np.ndarray,
    kept_values: np.ndarray,
    first_row: int,
    seed: int,
) -> None:
    """Selection sampling: an entry stays with the chance of places left over entries left."""
    for row in range(len(starts) - 1):
        key, stop = mix(mix(seed, 1), first_row + row), starts[row + 1]
        entry, place, end = starts[row], kept_starts[row], kept_starts[row + 1]
        while place < end:
            kept_columns[place], kept_values[place] = columns[entry], values[entry]
            place += fraction(mix(key, columns[entry])) * (stop - entry) < end - place
            entry += 1
