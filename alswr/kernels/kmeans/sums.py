"""Each cluster's sum of rows, kept in integers.

Integers add up alike in any order, so no layout changes a centroid, and a row that leaves a cluster
takes away exactly what it brought. A label of -1 is no cluster.
"""

from typing import Any

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.vector import at, prefetch_row


@kernel
def move_dense(rows: np.ndarray, scale: float, change: Any, sums: np.ndarray) -> None:
    """`sums` has a row for each cluster."""
    moved, before, after, weights = change
    width = rows.shape[1]
    for place, r in enumerate(moved):
        prefetch_row(at(rows, moved[min(place + 4, len(moved) - 1)] * width), width)
        row = at(rows, r * width)
        for label, weight in ((before[r], -np.int64(weights[r])), (after[r], np.int64(weights[r]))):
            if label >= 0:
                total = at(sums, label * width)
                for j in range(width):
                    total[j] += weight * np.int64(row[j] * scale)


@kernel
def move_sparse(rows: Any, scale: float, change: Any, sums: np.ndarray) -> None:
    """`sums` has a column for each cluster."""
    starts, columns, values = rows
    moved, before, after, weights = change
    for r in moved:
        for label, weight in ((before[r], -np.int64(weights[r])), (after[r], np.int64(weights[r]))):
            if label >= 0:
                for entry in range(starts[r], starts[r + 1]):
                    sums[columns[entry], label] += weight * np.int64(values[entry] * scale)
