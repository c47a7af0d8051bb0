"""Dense rows against so few centroids that measuring all of them is quicker than screening."""

from typing import Any

import numpy as np

from alswr.kernels.codes import larger, smaller
from alswr.kernels.compiling import kernel
from alswr.kernels.kmeans.nearest import BLOCK, ROUNDED_UP
from alswr.kernels.shape import LANES
from alswr.kernels.vector import Pointer, Value, Variable, at, loop, splat, unrolled

HEIGHT = min(8, LANES)

Standing = list[Value]
"""In each lane the least squared distance, its centroid's number, and the second least."""


@kernel
def reassign(rows: np.ndarray, table: np.ndarray, state: Any, drift: Any, scratch: Any) -> None:
    """As in Hamerly's k-means, a row is skipped while its lead outlasts the centroids' moves.

    `table` has a column for each centroid, and a last row with their numbers. `drift` is how much a
    row of each cluster may have lost of its lead.
    """
    labels, leads = at(state[0], 0), at(state[1], 0)
    listed, found = at(scratch[0], 0), scratch[1]
    for first in range(0, len(rows), BLOCK):
        count = 0
        for r in range(first, min(first + BLOCK, len(rows))):
            leads[r] -= at(drift, 0)[labels[r]]
            listed[count] = r
            count += leads[r] <= 0
        for n in range(2 * HEIGHT):
            listed[count + n] = first
        for start in range(0, count, HEIGHT):
            _tile(rows, at(scratch[0], start), rows.shape[1], table, table.shape[1], found)
            for t in range(min(HEIGHT, count - start)):
                labels[listed[start + t]] = np.int32(found[t])
                leads[listed[start + t]] = found[HEIGHT + t]


@unrolled
def _tile(
    rows: Pointer, listed: Pointer, width: Value, table: Pointer, count: Value, found: Pointer
) -> None:
    sources = [rows + listed[r] * width for r in range(HEIGHT)]
    for j in loop(0, width, 16):
        for r in range(HEIGHT):
            rows.prefetch(listed[HEIGHT + r] * width + j)
    far = splat(np.inf)
    standings = [[Variable(far) for _ in range(3)] for _ in sources]
    for c in loop(0, count, LANES):
        totals = [Variable(splat(0.0)) for _ in sources]
        for j in loop(0, width):
            column = table.load(j * count + c)
            for source, total in zip(sources, totals, strict=True):
                gap = column - source[j]
                total.value += gap * gap
        for total, standing in zip(totals, standings, strict=True):
            new = [total.value, table.load(width * count + c), far]
            for own, value in zip(standing, _merged([v.value for v in standing], new), strict=True):
                own.value = value
    least, number, second = _by_row([[own.value for own in row] for row in standings])
    found.store(0, number)
    found.store(HEIGHT, second.call("sqrt") - least.call("sqrt") * float(ROUNDED_UP))


def _merged(left: Standing, right: Standing) -> Standing:
    (a, a_number, a_second), (b, b_number, b_second) = left, right
    number = (a < b).choose(a_number, (b < a).choose(b_number, smaller(a_number, b_number)))
    return [smaller(a, b), number, smaller(larger(a, b), smaller(a_second, b_second))]


def _by_row(rows: list[Standing]) -> Standing:
    """Merges each row's lanes, so that lane r stands for row r."""
    while len(rows) > 1 or rows[0][0].llvm.type.count > HEIGHT:
        lanes = rows[0][0].llvm.type.count * min(2, len(rows))

        def half(left: Standing, right: Standing, first: int, lanes: int = lanes) -> Standing:
            return [a.shuffle(b, range(first, lanes, 2)) for a, b in zip(left, right, strict=True)]

        pairs = zip(rows[::2], rows[1::2] or rows, strict=True)
        rows = [_merged(half(*pair, 0), half(*pair, 1)) for pair in pairs]
    return rows[0]
