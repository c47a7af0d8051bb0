"""The one sparse product: a row's entries, times the postings of their columns, into counters.

A column's posting lists the candidates that have it. Where the first candidates are crowded, that
prefix is stored dense and added a vector at a time. Every counter takes its terms in ascending
order of column either way, so a sum does not depend on blocks, threads or ranks, nor on which of
two rows is the query.
"""

from typing import Any, NamedTuple

import numpy as np

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.precision import converted, load
from alswr.kernels.shape import LANES
from alswr.kernels.vector import Pointer, Value, at, loop, unrolled

DENSE, BEGIN, END = range(3)
SPAN = 3
_AHEAD = 8
_CACHED_BYTES, _PREFETCHED_BYTES = 1 << 22, 2048
_BATCH = 8


class Runs(NamedTuple):
    """Sparse rows in any order, with gaps between them."""

    starts: np.ndarray
    stops: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Postings(NamedTuple):
    spans: np.ndarray
    """int64, a row for each column and one more: where its dense prefix starts (it ends where the
    next one starts), and where the rest of its entries begin and end."""
    dense: np.ndarray
    candidates: np.ndarray
    values: np.ndarray
    unit: float
    """What a stored 1 stands for. Ratings are stored as int8 halves, to stay in the cache."""


class Counters(NamedTuple):
    """One thread's scratch. `sums` is all zero between rows."""

    sums: np.ndarray
    touched: np.ndarray
    touched_sums: np.ndarray


@kernel
def count_columns(rows: Runs, counts: np.ndarray) -> None:
    for row in range(len(rows.starts)):
        for entry in range(rows.starts[row], rows.stops[row]):
            at(counts, 0)[at(rows.columns, 0)[entry]] += 1


@kernel
def cut_rows(rows: Runs, bounds: np.ndarray, cuts: np.ndarray) -> None:
    """Set cuts[b, r] to the first entry of row r whose column is at least bounds[b]."""
    for row in range(len(rows.starts)):
        for place, bound in enumerate(bounds):
            cuts[place, row] = _first_from(rows, row, bound)


@routine
def _first_from(rows: Runs, row: int, column: int) -> int:
    start = rows.starts[row]
    return start + np.searchsorted(rows.columns[start : rows.stops[row]], column)


@kernel
def post(rows: Runs, low: int, high: int, postings: Postings) -> None:
    """Append the entries in columns `low` up to `high`. Row j is candidate j."""
    spans, columns, values = at(postings.spans, 0), rows.columns, rows.values
    for candidate in range(len(rows.starts)):
        entry, stop = _first_from(rows, candidate, low), rows.stops[candidate]
        while entry < stop and at(columns, 0)[entry] < high:
            end = SPAN * at(columns, 0)[entry] + END
            at(postings.candidates, 0)[spans[end]] = candidate
            at(postings.values, 0)[spans[end]] = at(values, 0)[entry] / postings.unit
            spans[end] += 1
            entry += 1


@kernel
def choose_prefixes(
    postings: Postings, low: int, high: int, cost: float, lengths: np.ndarray
) -> None:
    """For each column, the length of the dense prefix that saves the most time.

    Adding a dense vector takes as long as adding `cost` sparse entries.
    """
    for column in range(low, high):
        begin, end = postings.spans[column, BEGIN], postings.spans[column, END]
        best = 4.0  # one more loop and one more stream have their own cost
        for entry in range(begin + 4, end, 2):
            vectors = np.int64(at(postings.candidates, 0)[entry]) // LANES + 1
            saving = entry - begin - cost * vectors
            if saving > best:
                best, lengths[column] = saving, vectors * LANES


@kernel
def fill_prefixes(postings: Postings, low: int, high: int) -> None:
    spans, candidates = postings.spans, at(postings.candidates, 0)
    for column in range(low, high):
        prefix = at(postings.dense, spans[column, DENSE])
        length = spans[column + 1, DENSE] - spans[column, DENSE]
        entry, end = spans[column, BEGIN], spans[column, END]
        while entry < end and candidates[entry] < length:
            prefix[candidates[entry]] = at(postings.values, 0)[entry]
            entry += 1
        spans[column, BEGIN] = entry


@routine
def multiply(
    columns: Any, values: Any, count: int, postings: Postings, limit: int, sums: Any
) -> tuple[int, int]:
    """Add a row's product with the candidates below `limit`, or up to a vector beyond.

    Returns the longest dense prefix and the number of sparse terms.
    """
    candidates, weights = at(postings.candidates, 0), at(postings.values, 0)
    size, longest, terms = postings.dense.itemsize, 0, 0
    # Prefixes are too short for the processor to notice them as streams.
    reach = min(limit, _PREFETCHED_BYTES // size) * (postings.dense.nbytes > _CACHED_BYTES)
    for entry in range(count):
        _prefetch(at(postings.spans, SPAN * columns[min(entry + 2 * _AHEAD, count - 1)]))
        ahead = at(postings.spans, SPAN * columns[min(entry + _AHEAD, count - 1)])
        _prefetch(at(postings.candidates, ahead[BEGIN]))
        _prefetch(at(postings.values, ahead[BEGIN]))
        for line in range(0, min(ahead[SPAN + DENSE] - ahead[DENSE], reach), 128 // size):
            _prefetch(at(postings.dense, ahead[DENSE] + line))

        span, value = at(postings.spans, SPAN * columns[entry]), values[entry] * postings.unit
        length = min(span[SPAN + DENSE] - span[DENSE], limit)
        _add_dense(sums, at(postings.dense, span[DENSE]), length, value)
        longest = max(longest, length)
        place, end = span[BEGIN], span[END]
        while place + _BATCH <= end and candidates[place + _BATCH - 1] < limit:
            _add_batch(sums, candidates, weights, place, value)
            place += _BATCH
        while place < end and candidates[place] < limit:
            _add_one(sums, candidates[place], weights[place], value)
            place += 1
        terms += place - span[BEGIN]
    return longest, terms


@routine
def harvest(
    columns: Any, count: int, postings: Postings, limit: int, longest: int, counters: Counters
) -> int:
    """Move the few sums that `multiply` touched into `touched_sums`, and return their number."""
    found = 0
    for candidate in range(-(-longest // LANES) * LANES):
        found = _take(counters, candidate, found)
    candidates = at(postings.candidates, 0)
    for entry in range(count):
        span = at(postings.spans, SPAN * columns[entry])
        place = span[BEGIN]
        while place < span[END] and candidates[place] < limit:
            found = _take(counters, candidates[place], found)
            place += 1
    return found


@routine
def _take(counters: Counters, candidate: Any, found: int) -> int:
    total = at(counters.sums, 0)[candidate]
    at(counters.sums, 0)[candidate] = 0
    at(counters.touched, 0)[found] = candidate
    at(counters.touched_sums, 0)[found] = total
    return found + (total != 0)


@unrolled
def _prefetch(place: Pointer) -> None:
    for line in range(2):
        place.prefetch(line * 512 // place.dtype.bitwidth)


@unrolled
def _add_dense(sums: Pointer, prefix: Pointer, length: Value, value: Value) -> None:
    for j in loop(0, length, LANES):
        sums.store(j, _plus(sums, j, prefix.load(j), value, LANES))


@unrolled
def _add_batch(
    sums: Pointer, candidates: Pointer, weights: Pointer, place: Value, value: Value
) -> None:
    """All loads go before the first store, which they would otherwise have to wait for."""
    targets = [candidates[place + step] for step in range(_BATCH)]
    totals = [
        _plus(sums, target, weights[place + step], value, 1) for step, target in enumerate(targets)
    ]
    for target, total in zip(targets, totals, strict=True):
        sums.store(target, total)


@unrolled
def _add_one(sums: Pointer, candidate: Value, weight: Value, value: Value) -> None:
    sums.store(candidate, _plus(sums, candidate, weight, value, 1))


def _plus(sums: Pointer, place: Value, weights: Value, value: Value, lanes: int) -> Value:
    product = converted(weights, sums.dtype) * converted(value, sums.dtype)
    return load(sums, place, lanes) + product
