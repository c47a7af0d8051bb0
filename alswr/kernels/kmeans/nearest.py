"""Dense rows against centroids. Centroids are numbered by their places in the panels."""

from typing import Any

import numpy as np

from alswr.kernels.codes import SQUARE, TERMS
from alswr.kernels.compiling import kernel, routine
from alswr.kernels.kmeans.screen import square_distance, take_least, tile
from alswr.kernels.tiles import PANEL, TILE_ROWS
from alswr.kernels.vector import at

BLOCK = 512
"""So many rows meet each panel while it is in the L1 cache."""
FAR = np.float32(3e38)
ROUNDED_UP = np.float32(1 + 2.0**-14)


@kernel
def reassign(data: Any, table: Any, state: Any, drift: Any, scratch: Any) -> None:
    """Bring each row's nearest centroid up to date, after the centroids have moved.

    As in Yinyang k-means, a row keeps an upper bound on the distance to its own centroid, and a
    lower bound for the others in each group of panels. It meets only the groups that may be nearer.
    """
    rows, centroids, width = data[0], table[0], data[0].shape[1]
    nearest, uppers, lowers = state
    moves, group_moves = drift
    listed, squares, floors = scratch[0], scratch[1], scratch[2]
    groups = lowers.shape[1]
    for first in range(0, len(rows), BLOCK):
        count = min(BLOCK, len(rows) - first)
        bounds, upper, own = at(lowers, first * groups), at(uppers, first), at(nearest, first)
        floors[:] = FAR
        for g in range(groups):
            lower, move = at(lowers, first * groups + g * BLOCK), group_moves[g]
            for r in range(BLOCK):
                lower[r] -= move
                floors[r] = min(floors[r], lower[r])
        doubtful = 0
        for r in range(count):
            upper[r] += at(moves, 0)[own[r]]
            at(listed, 0)[doubtful] = r
            doubtful += upper[r] >= floors[r]
        for n in range(doubtful):
            r = int(listed[n])
            row, centroid = at(rows, (first + r) * width), at(centroids, own[r] * width)
            at(squares, 0)[r] = square = square_distance(row, centroid, width)
            upper[r] = np.sqrt(square) * ROUNDED_UP
        for g in range(groups if doubtful else 0):
            meeting = 0
            for r in range(count):
                at(listed, 0)[meeting] = first + r
                meeting += upper[r] >= bounds[g * BLOCK + r]
            if meeting:
                _meet_group(data, table, state, scratch, first, g, meeting)


@routine
def _meet_group(
    data: Any, table: Any, state: Any, scratch: Any, first: int, group: int, meeting: int
) -> None:
    rows, terms, width = data[0], at(data[2], 0), data[0].shape[1]
    centroids, ids, group_starts, group_of = table[0], table[4], table[5], table[6]
    nearest, uppers, groups = at(state[0], 0), at(state[1], 0), state[2].shape[1]
    bounds = at(state[2], first * groups - first)
    listed, squares, rest = at(scratch[0], 0), at(scratch[1], -first), at(scratch[2], 0)
    lows, least = scratch[3], scratch[4]
    for n in range(meeting):
        rest[n] = FAR
    for n in range(TILE_ROWS):
        listed[meeting + n] = listed[0]
    for p in range(group_starts[group], group_starts[group + 1]):
        for start in range(0, meeting, TILE_ROWS):
            _screen(data, table, at(scratch[0], start), nearest, p, lows, least)
            for t in range(min(TILE_ROWS, meeting - start)):
                r, n = np.int64(listed[start + t]), start + t
                while least[t] + terms[r * TERMS + SQUARE] <= squares[r]:
                    place = p * PANEL + take_least(at(lows, t * PANEL), at(least, t))
                    row, centroid = at(rows, r * width), at(centroids, place * width)
                    square = square_distance(row, centroid, width)
                    if square < squares[r] or (
                        square == squares[r] and ids[place] < ids[nearest[r]]
                    ):
                        square, squares[r] = squares[r], square
                        place, nearest[r] = np.int64(nearest[r]), place
                        uppers[r] = np.sqrt(squares[r]) * ROUNDED_UP
                    # Whichever lost now counts among the others of its own group.
                    if group_of[place // PANEL] == group:
                        rest[n] = min(rest[n], square)
                    else:
                        cell = group_of[place // PANEL] * BLOCK + r
                        bounds[cell] = min(bounds[cell], np.sqrt(square))
                rest[n] = min(rest[n], least[t] + terms[r * TERMS + SQUARE])
    for n in range(meeting):
        bounds[group * BLOCK + listed[n]] = np.sqrt(rest[n])


@routine
def _screen(data: Any, table: Any, rows: Any, hidden: Any, p: int, lows: Any, least: Any) -> None:
    _, codes, terms = data
    words = codes.shape[1]
    panel, edge = at(table[1], p * PANEL * words), at(table[2], p * PANEL * 4)
    tile(rows, codes, terms, words, hidden, p * PANEL, panel, edge, table[3], lows, least)


@kernel
def find_closer(
    data: Any, table: Any, limits: np.ndarray, hidden: np.ndarray, found: Any, scratch: Any
) -> int:
    """List the row, place and squared distance of each pair that is under its row's limit.

    Returns how many there are, which may be more than `found` has room for.
    """
    rows, terms, centroids, width = data[0], at(data[2], 0), table[0], data[0].shape[1]
    listed, lows, least, count = scratch[0], scratch[3], scratch[4], 0
    for first in range(0, len(rows), BLOCK):
        size = min(BLOCK, len(rows) - first)
        for n in range(size + TILE_ROWS):
            listed[n] = first + min(n, size - 1)
        for p in range(len(table[1])):
            for start in range(0, size, TILE_ROWS):
                _screen(data, table, at(listed, start), at(hidden, 0), p, lows, least)
                for t in range(min(TILE_ROWS, size - start)):
                    r = first + start + t
                    while least[t] + terms[r * TERMS + SQUARE] < at(limits, 0)[r]:
                        place = p * PANEL + take_least(at(lows, t * PANEL), at(least, t))
                        row, centroid = at(rows, r * width), at(centroids, place * width)
                        square = square_distance(row, centroid, width)
                        if count < len(found[0]):
                            found[0][count], found[1][count], found[2][count] = r, place, square
                        count += square < at(limits, 0)[r]
    return count


@kernel
def measure(rows: np.ndarray, centroids: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Each row's squared distance to its centroid."""
    width = rows.shape[1]
    for r in range(len(rows)):
        out[r] = square_distance(at(rows, r * width), at(centroids, labels[r] * width), width)
