"""One rank's part of a conjugate-gradient step for many items at once: Aᵀ(A·X), entry by entry.

The users' vectors y stream past in order, and each entry adds to its item's sums. With the item's
point (x, c) and d = y·x + c, a pass adds (w·d − b)·y to the item's image and w·d − b to its first
scalar. Only the `FIRST` pass has b, and it adds w to the second scalar. The `LAST` pass only adds
w·d² to the second scalar.
"""

from typing import NamedTuple

import numpy as np

from alswr.kernels.als.problem import LOOKAHEAD, Problem, Terms, load_terms, terms_for
from alswr.kernels.compiling import kernel, routine
from alswr.kernels.shape import LANES, aligned_zeros
from alswr.kernels.vector import Pointer, Value, Variable, at, loop, splat, sums, unrolled, when

FIRST, MIDDLE, LAST = range(3)
CHUNK = 512
_GROUP = min(8, LANES)
_AHEAD = 16
_USERS_AHEAD = 16


class Users(NamedTuple):
    starts: np.ndarray
    vectors: np.ndarray
    bias: np.ndarray


class Scratch(NamedTuple):
    terms: Terms
    users: np.ndarray
    """Where each entry's y starts."""
    items: np.ndarray
    slopes: np.ndarray
    """Each entry's c, and then what it adds."""


def new_scratch() -> Scratch:
    users, items = np.zeros((2, CHUNK + LOOKAHEAD), np.int64)
    return Scratch(terms_for(CHUNK), users, items, aligned_zeros(CHUNK + LOOKAHEAD))


@kernel
def add_pass(
    problem: Problem,
    users: Users,
    point_bias: np.ndarray,
    stage: int,
    low: int,
    high: int,
    images: np.ndarray,
    scalars: np.ndarray,
    scratch: Scratch,
) -> None:
    """Add to the items from `low` up to `high`.

    The problem's rows are chunks of the users' entries. Its table has the points, and no biases.
    """
    terms, width, user = scratch.terms, problem.table.shape[1], 0
    items, weights, slopes = at(scratch.items, 0), at(terms.weights, 0), at(scratch.slopes, 0)
    sums_of, has_bias = at(scalars, 0), problem.bias_penalty > 0
    for chunk in range(len(problem.starts) - 1):
        count = load_terms(problem, chunk, terms, 0)[0]
        user = _list_users(problem, users, user, problem.starts[chunk], count, scratch)
        count = _keep(problem, problem.starts[chunk], count, low, high, scratch)
        for t in range(count if has_bias else 0):
            slopes[t] = at(point_bias, 0)[items[t]]
        entries = scratch.users, terms.offsets, terms.weights, terms.targets, scratch.slopes
        tables = users.vectors, problem.table, images, width
        _add_entries(*tables, *entries, count, has_bias, stage == FIRST, stage == LAST)
        for t in range(count if has_bias and stage != LAST else 0):
            sums_of[2 * items[t]] += slopes[t]
        added = weights if stage == FIRST else slopes
        for t in range(count if stage != MIDDLE else 0):
            sums_of[2 * items[t] + 1] += added[t]


@routine
def _list_users(
    problem: Problem, users: Users, user: int, start: int, count: int, scratch: Scratch
) -> int:
    """Find each entry's user, take their bias off b, and return the user to go on from."""
    offsets, ends, width = at(scratch.users, 0), at(users.starts, 1), users.vectors.shape[1]
    for t in range(count):
        offsets[t] = 0
    first = user
    while ends[user] < start + count:  # counting the rows that end here needs no branch
        offsets[ends[user] - start] += 1
        user += 1
    for t in range(count):
        first += offsets[t]
        offsets[t] = first * width
        if not problem.implicit:
            scratch.terms.targets[t] -= scratch.terms.weights[t] * users.bias[first]
    return user


@routine
def _keep(problem: Problem, start: int, count: int, low: int, high: int, scratch: Scratch) -> int:
    """Drop other threads' items, and pad with entries of no weight. Returns how many stay."""
    terms, columns, kept = scratch.terms, at(problem.columns, start), count
    users, items, offsets = at(scratch.users, 0), at(scratch.items, 0), at(terms.offsets, 0)
    weights, targets = at(terms.weights, 0), at(terms.targets, 0)
    for t in range(count):
        items[t] = columns[t]
    if high - low < len(problem.table):
        kept = 0
        for t in range(count):
            item = items[t]
            users[kept], items[kept], offsets[kept] = users[t], item, offsets[t]
            weights[kept], targets[kept] = weights[t], targets[t]
            kept += (low <= item) & (item < high)
    for t in range(kept, kept + _GROUP):
        offsets[t] = low * problem.table.shape[1]
        users[t] = 0
        weights[t] = targets[t] = scratch.slopes[t] = 0
    return kept


@unrolled
def _add_entries(
    vectors: Pointer,
    points: Pointer,
    images: Pointer,
    width: Value,
    users: Pointer,
    items: Pointer,
    weights: Pointer,
    targets: Pointer,
    slopes: Pointer,
    count: Value,
    has_bias: Value,
    is_first: Value,
    is_last: Value,
) -> None:
    for t in loop(0, count, _GROUP):
        ys = [vectors + users[t + r] for r in range(_GROUP)]
        places = [items[t + r] for r in range(_GROUP)]
        partial = [Variable(splat(0.0)) for _ in ys]
        upcoming = [items[t + _AHEAD + r] for r in range(_GROUP)]
        for j in loop(0, width, LANES):
            for total, y, place, later in zip(partial, ys, places, upcoming, strict=True):
                total.value += y.load(j) * points.load(place + j)
                points.prefetch(later + j)
            for r in range(0, _GROUP, 2):
                vectors.prefetch(users[t + r] + _USERS_AHEAD * width + j)
        d = sums([total.value for total in partial])
        d += has_bias.choose(slopes.load(t, _GROUP), 0.0)
        slope = weights.load(t, _GROUP) * d - is_first.choose(targets.load(t, _GROUP), 0.0)
        slopes.store(t, is_last.choose(slope * d, slope))
        with when(is_last.choose(count * 0, count) > 0):
            scales = [splat(slopes[t + r]) for r in range(_GROUP)]
            for j in loop(0, width, LANES):
                for y, place, scale, later in zip(ys, places, scales, upcoming, strict=True):
                    images.prefetch(later + j)
                    images.store(place + j, images.load(place + j) + y.load(j) * scale)
