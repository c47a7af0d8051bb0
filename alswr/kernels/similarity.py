"""Scores the sparse product by a measure of similarity, and keeps the best pairs.

With k the product of two rows, and a and b their squared norms (for rows of ones: the columns they
share, and their counts), every measure is a function of k, a, b and the number of columns. A vector
of float32 upper bounds rejects most pairs, and the rest are scored in float64.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.precision import converted, load
from alswr.kernels.product import Counters, Postings, Runs, harvest, multiply
from alswr.kernels.shape import LANES
from alswr.kernels.topk import floor, offer
from alswr.kernels.vector import Integer, Pointer, Value, Variable, at, splat, unrolled, when

DOT, COSINE, JACCARD, CITYBLOCK, EUCLIDEAN, LLR, UNSIGNED_LLR = range(7)
NO_BOUND = -1
# What the bounds allow for their own rounding.
_SLACK, _EPSILON = 1.0001, 5e-7
_SHORT_ROW = 24


class Formula(NamedTuple):
    code: int
    bound: int
    """The same code, or NO_BOUND if float32 could overflow."""
    columns: int
    entropy: np.ndarray
    """For LLR: x·ln(x / columns) for every x up to `columns`."""
    least: float
    """The lowest score to keep."""


class QueryRows(NamedTuple):
    rows: Runs
    norms: np.ndarray
    ids: np.ndarray
    left_out: np.ndarray
    """The id that each query must not list, or -1."""
    crowded: np.ndarray
    """Its values in columns that are not multiplied, but added to the pairs that meet elsewhere."""
    heaps: np.ndarray


class Block(NamedTuple):
    """Candidates, and their own lists of the best queries."""

    norms: np.ndarray
    rough_norms: np.ndarray
    ids: np.ndarray
    crowded: np.ndarray
    floors: np.ndarray
    """A score that cannot be too high for the candidate's list, or infinity if it wants none."""
    heaps: np.ndarray
    locks: np.ndarray


@kernel
def nearest(
    queries: QueryRows,
    start: int,
    stop: int,
    limits: np.ndarray,
    postings: Postings,
    block: Block,
    formula: Formula,
    counters: Counters,
    gathered: np.ndarray,
    symmetric: bool,
) -> None:
    """Offer each query the candidates below its limit, and offer it to them."""
    top, size = queries.heaps.shape[1], len(block.ids)
    columns_count = np.float32(formula.columns)
    for query in range(start, stop):
        first, limit = queries.rows.starts[query], min(limits[query], size)
        count, columns = queries.rows.stops[query] - first, at(queries.rows.columns, first)
        longest, terms = multiply(
            columns, at(queries.rows.values, first), count, postings, limit, at(counters.sums, 0)
        )
        sums, norms, floors = at(counters.sums, 0), at(block.rough_norms, 0), at(block.floors, 0)
        found, is_sparse = limit, 6 * (longest + terms) < limit
        if is_sparse:
            found = harvest(columns, count, postings, limit, longest, counters)
            sums, norms = at(counters.touched_sums, 0), at(gathered, 0)
            floors = at(gathered, gathered.shape[1])
            for place in range(found):
                norms[place] = at(block.rough_norms, 0)[counters.touched[place]]
                floors[place] = at(block.floors, 0)[counters.touched[place]]
        if block.crowded.shape[1] > 0:
            _add_crowded(queries.crowded, query, block.crowded, counters, found, is_sparse)

        heap, norm = at(queries.heaps, query * top), queries.norms[query]
        least = max(floor(heap), np.float32(formula.least))
        # The best go first, to raise the floor early. For a short row those are the shortest.
        vectors = -(-found // LANES)
        for vector in range(vectors):
            base = LANES * (vectors - 1 - vector if count < _SHORT_ROW else vector)
            lanes = _hopeful(sums, norms, floors, base, norm, least, formula.bound, columns_count)
            while lanes:
                place = base + trailing_zeros(lanes)  # type: ignore[call-arg]
                lanes &= lanes - 1
                other = np.int64(at(counters.touched, 0)[place]) if is_sparse else place
                if other >= limit or block.ids[other] == queries.left_out[query]:
                    continue
                score = _score(formula, np.float64(sums[place]), norm, at(block.norms, 0)[other])
                if score >= least:
                    offer(heap, top, score, block.ids[other])
                    least = max(floor(heap), least)
                if score >= floors[place]:
                    _offer_back(block, other, score, queries.ids[query])
            _clear(sums, base)
        if symmetric and limit < size:  # the query is itself the candidate at its limit
            block.floors[limit] = max(block.floors[limit], least)


@routine
def _add_crowded(
    own: Any, query: int, theirs: Any, counters: Counters, found: int, is_sparse: bool
) -> None:
    sums = counters.touched_sums if is_sparse else counters.sums
    for place in range(found):
        if sums[place] != 0:
            other = np.int64(counters.touched[place]) if is_sparse else place
            for column in range(own.shape[1]):
                sums[place] += own[query, column] * theirs[other, column]


@routine
def _offer_back(block: Block, other: int, score: Any, query_id: Any) -> None:
    top = block.heaps.shape[1]
    heap, lock = at(block.heaps, other * top), at(block.locks, other)
    while _swap(lock, 1):
        pass
    offer(heap, top, score, query_id)
    block.floors[other] = max(block.floors[other], floor(heap))
    _swap(lock, 0)


def _atomic_swap(_: Any, place: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("xchg", *arguments, "acq_rel")

    return place.dtype(place, place.dtype), emit


_swap: Any = intrinsic(_atomic_swap)


@routine
def _score(formula: Formula, k: float, a: float, b: float) -> Any:
    """Symmetric in a and b to the last bit. NaN, which no list takes, for a pair to drop."""
    if formula.code == COSINE:
        score = max(-1.0, min(1.0, k / math.sqrt(a * b)))
    elif formula.code == DOT:
        score = k
    elif formula.code == JACCARD:
        score = k / (a + b - k)
    elif formula.code == CITYBLOCK:
        score = 1 / (1 + (a + b - 2 * k))
    elif formula.code == EUCLIDEAN:
        score = 1 / (1 + math.sqrt(max(0.0, a + b - 2 * k)))
    else:
        score = _llr(formula, np.int64(k), np.int64(a), np.int64(b))
    return np.float32(score)


@routine
def _llr(formula: Formula, k: Any, a: Any, b: Any) -> float:
    h, n = at(formula.entropy, 0), formula.columns
    if k * n == a * b or (k * n < a * b and formula.code == LLR):
        return math.nan
    cells = h[k] + (h[a - k] + h[b - k]) + h[n - a - b + k]
    return 2 * (cells - ((h[a] + h[n - a]) + (h[b] + h[n - b])))


@unrolled
def _clear(sums: Pointer, base: Value) -> None:
    sums.store(base, converted(splat(0.0), sums.dtype))


@unrolled
def _hopeful(
    sums: Pointer,
    norms: Pointer,
    floors: Pointer,
    base: Value,
    norm: Value,
    least: Value,
    code: Value,
    columns: Value,
) -> Integer:
    """A bit for each lane whose pair might enter either list."""
    exact = load(sums, base)
    met = (exact > 0.0) | (exact < 0.0)
    lanes = Variable(met.bits())
    with when(lanes.value > 0):
        k, a, b = converted(exact, types.float32), splat(norm), norms.load(base)
        theirs = floors.load(base)
        needed = (theirs < least).choose(theirs, least)
        # A negative threshold is rare, and the bounds assume positive scores.
        unbounded = needed < 0.0
        n = splat(columns)
        for own, test in _TESTS.items():
            with when((code - own) * (code - own) < 1):
                lanes.value = met.choose(test(k, a, b, n, needed) | unbounded, 0).bits()
    return lanes.value


def _squared_distance(k: Value, a: Value, b: Value) -> Value:
    return ((a + b) * (1 - _EPSILON) - k * 2.0).call("maxnum", 0.0)


def _llr_test(k: Value, a: Value, b: Value, n: Value, needed: Value, signed: bool) -> Value:
    """G²/2 sums O·ln(O/E) − (O − E) over the cells. Each is at most (O − E)²/(E + min(O, E))."""
    share = splat(1.0) / n
    expected = a * share * b
    excess = k - expected
    gap = excess.call("fabs") + expected * _EPSILON
    x = _floored((n - b) * share * a, a - k)
    y = _floored((n - a) * share * b, b - k)
    z = _floored((n - a) * share * (n - b), n - a - b + k)
    others = gap * gap * ((x * y + z * (x + y)) / (x * y * z))
    # For the cell of the pair itself that is far too loose, so it gets a bound on the logarithm:
    # ln s ≤ (s − 1)(s + 5)/(4s + 2) for every s, and s is the fourth root of O/E.
    root = (k / expected).call("sqrt").call("sqrt")
    logarithm = (root - 1.0) * (root + 5.0) / (root + 0.5)
    own = k * logarithm - excess + (k + expected) * (8 * _EPSILON)
    passes = (own + others) * (2 * _SLACK) >= needed
    return (k * _SLACK > expected).choose(passes, 0) if signed else passes


def _floored(expected: Value, observed: Value) -> Value:
    return expected + (observed < expected).choose(observed, expected)


_TESTS: dict[int, Any] = {
    DOT: lambda k, a, b, n, needed: k >= needed,
    COSINE: lambda k, a, b, n, needed: k * k * _SLACK >= needed * needed * a * b,
    JACCARD: lambda k, a, b, n, needed: k * _SLACK >= needed * (a + b - k),
    CITYBLOCK: lambda k, a, b, n, needed: needed * (_squared_distance(k, a, b) + 1.0) < _SLACK,
    EUCLIDEAN: lambda k, a, b, n, needed: (
        needed * (_squared_distance(k, a, b).call("sqrt") + 1.0) < _SLACK
    ),
    LLR: partial(_llr_test, signed=True),
    UNSIGNED_LLR: partial(_llr_test, signed=False),
}
