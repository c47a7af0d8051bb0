"""The NDCG of short lists of candidates, and its slope. A hit is a place in its row."""

import numpy as np

from alswr.kernels.compiling import kernel
from alswr.kernels.product import Runs
from alswr.kernels.vector import at


@kernel
def add_scaled(cells: Runs, by_row: np.ndarray, by_item: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(cells.starts)):
        start, scale = cells.starts[row], by_row[row]
        own, items, values = at(totals, start), at(cells.columns, start), at(cells.values, start)
        for k in range(cells.stops[row] - start):
            own[k] += values[k] * scale * at(by_item, 0)[items[k]]


@kernel
def discounted_gains(
    starts: np.ndarray, totals: np.ndarray, hits: Runs, discounts: np.ndarray, gains: np.ndarray
) -> None:
    """Ties share their ranks."""
    for row in range(len(gains)):
        own, gain = at(totals, starts[row]), 0.0
        for entry in range(hits.starts[row], hits.stops[row]):
            score, halves = own[hits.columns[entry]], np.int32(-1)
            for k in range(starts[row + 1] - starts[row]):
                halves = np.int32(halves + np.int32(own[k] > score) + np.int32(own[k] >= score))
            gain += discounts[min(int(halves) // 2, len(discounts) - 1)]
        gains[row] = gain


@kernel
def add_gain_slopes(
    starts: np.ndarray,
    totals: np.ndarray,
    hits: Runs,
    by_rank: np.ndarray,
    width: float,
    slopes: np.ndarray,
) -> None:
    """The derivative of each row's gain by each score, when a rank is a sum of soft steps.

    A score s passes a hit's h gradually, as u = (s − h) / (|s| + |h|) goes from −width to width.
    That depends on no scale. `by_rank` is the derivative of the discount.
    """
    sharpness = np.float32(1 / width)
    for row in range(len(hits.starts)):
        own, out = at(totals, starts[row]), at(slopes, starts[row])
        count = starts[row + 1] - starts[row]
        for entry in range(hits.starts[row], hits.stops[row]):
            hit, rank = own[hits.columns[entry]], np.int32(0)
            for k in range(count):
                rank = np.int32(rank + np.int32(own[k] > hit))
            if rank >= len(by_rank) or abs(hit) < 1e-15:
                continue
            scale, pull = np.float32(2 * by_rank[rank] / width), np.float32(0)
            for k in range(count):
                inverse = np.float32(1) / (abs(own[k]) + abs(hit))
                nearness = np.float32(1) - abs(own[k] - hit) * inverse * sharpness
                slope = scale * inverse * inverse * max(nearness, np.float32(0))
                out[k] += slope * abs(hit)
                pull += slope * abs(own[k])
            out[hits.columns[entry]] -= pull


@kernel
def sum_features(
    cells: Runs, slopes: np.ndarray, by_item: np.ndarray, features: np.ndarray, sums: np.ndarray
) -> None:
    """For each row, Σ slope·value·by_item times each of the four features of the cell's item."""
    for row in range(len(cells.starts)):
        first = second = third = fourth = 0.0
        for cell in range(cells.starts[row], cells.stops[row]):
            item = at(cells.columns, 0)[cell]
            share = at(slopes, 0)[cell] * at(cells.values, 0)[cell] * at(by_item, 0)[item]
            own = at(features, 4 * item)
            first, second = first + share * own[0], second + share * own[1]
            third, fourth = third + share * own[2], fourth + share * own[3]
        sums[row, 0], sums[row, 1], sums[row, 2], sums[row, 3] = first, second, third, fourth
