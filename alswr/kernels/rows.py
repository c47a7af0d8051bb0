"""One pass over compressed rows."""

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.vector import at


@kernel
def square_norms(starts: np.ndarray, values: np.ndarray, norms: np.ndarray) -> bool:
    """Fill `norms`. Returns whether every value is a multiple of a half."""
    for row in range(len(norms)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += np.float64(at(values, 0)[entry]) ** 2
        norms[row] = total
    halves = True
    for entry in range(len(values)):
        twice = values[entry] * np.float32(2)
        halves &= twice == np.rint(twice)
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
