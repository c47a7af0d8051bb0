"""Weighs histories, and ranks items by a sum of sparse links and one dense product."""

from typing import Any, NamedTuple

import numpy as np

from alswr.kernels.als.problem import dot
from alswr.kernels.compiling import kernel, routine
from alswr.kernels.product import BEGIN, END, SPAN, Postings, Runs, multiply
from alswr.kernels.shape import LANES
from alswr.kernels.topk import floor, offer
from alswr.kernels.vector import (
    Integer,
    Pointer,
    Value,
    at,
    unrolled,
)

SWEEP = 64
"""Sums are swept in runs of this many items, so their array is padded to that."""


class Decay(NamedTuple):
    by_position: np.ndarray
    """The weight of the latest event, then of the one before. Older events than these have none."""
    rate: float
    """An event of age a is divided by 1 + rate·a."""
    now: float
    """The age from which that counts, unless the user's latest event is later."""
    repeat_power: float
    length_power: float


class Dense(NamedTuple):
    """Scores bias + query·vector. `seeds` has each row's best items by those alone."""

    queries: np.ndarray
    vectors: np.ndarray
    biases: np.ndarray
    seeds: np.ndarray
    ceilings: np.ndarray
    """For each row, what no item outside its seeds can exceed."""


@kernel
def weigh_events(
    events: Runs, decay: Decay, first: int, places: np.ndarray, totals: np.ndarray, out: Runs
) -> None:
    """Append each row's distinct items to its row of `out`, as columns from `first` on.

    The values of `events` are ages. An item weighs as its latest event does, times a power of how
    much its repeats add to that. The row is then scaled by a power of its sum. `places` has room
    for each item, and `totals` for the longest row; their content does not matter.
    """
    for row in range(len(events.starts)):
        last = events.stops[row] - 1
        length = min(events.stops[row] - events.starts[row], len(decay.by_position))
        columns, values, count = at(out.columns, out.stops[row]), at(out.values, out.stops[row]), 0
        now = min(decay.now, events.values[last]) if length else 0.0
        for back in range(length):
            item, age = at(events.columns, 0)[last - back], at(events.values, 0)[last - back]
            weight = at(decay.by_position, 0)[back] / np.float32(1 + decay.rate * (age - now))
            place = at(places, 0)[item]
            if 0 <= place < count and columns[place] == first + item:
                totals[place] += weight
                continue
            at(places, 0)[item], columns[count] = count, first + item
            values[count] = totals[count] = weight
            count += 1
        mass = 0.0
        for place in range(count):
            if decay.repeat_power and totals[place] > values[place]:
                values[place] *= (totals[place] / values[place]) ** decay.repeat_power
            mass += values[place]
        scale = np.float32(mass**decay.length_power)
        for place in range(count):
            values[place] *= scale
        out.stops[row] += count


@kernel
def best_summed(
    inputs: Runs,
    links: Postings,
    dense: Dense,
    left_out: Runs,
    allowed: np.ndarray,
    least: float,
    scores: np.ndarray,
    heaps: np.ndarray,
) -> None:
    """Offer each row the items whose sums are at least `least`. An empty `allowed` allows all.

    A dot product is taken only where the links' sum plus the row's ceiling reaches its list.
    `scores` has a zero for each item, before and after. NaN marks an item as done with.
    """
    sums, top, width = at(scores, 0), heaps.shape[1], dense.seeds.shape[1]
    for row in range(len(heaps)):
        terms = _add_links(inputs, row, links, scores)
        for entry in range(left_out.starts[row], left_out.stops[row]):
            sums[left_out.columns[entry]] = np.nan
        heap, seeds = at(heaps, row * top), at(dense.seeds, row * width)
        for place in range(width):
            seed = seeds[place]
            if seed >= 0:
                offer(heap, top, _total(sums[seed], dense, row, seed), seed)
                sums[seed] = np.nan
        needed = np.float32(max(floor(heap), least) - dense.ceilings[row])
        if needed > 0 and 8 * terms < len(scores):
            for entry in range(inputs.starts[row], inputs.stops[row]):
                span = at(links.spans, SPAN * inputs.columns[entry])
                for cell in range(span[BEGIN], span[END]):
                    item = at(links.candidates, 0)[cell]
                    if sums[item] >= needed:
                        needed = _consider(sums, item, dense, row, allowed, least, heaps)
                    sums[item] = 0
            for entry in range(left_out.starts[row], left_out.stops[row]):
                sums[left_out.columns[entry]] = 0
            for place in range(width):
                sums[max(seeds[place], 0)] = 0
            continue
        for start in range(0, len(scores), SWEEP):
            if _any_reaches(at(scores, start), needed):
                for item in range(start, min(start + SWEEP, len(dense.biases))):
                    if sums[item] >= needed:
                        needed = _consider(sums, item, dense, row, allowed, least, heaps)
            for item in range(start, start + SWEEP):
                sums[item] = 0


@kernel
def score_summed(
    inputs: Runs, links: Postings, dense: Dense, wanted: Runs, scores: np.ndarray
) -> None:
    """Set the values of `wanted` to those items' sums."""
    for row in range(len(wanted.starts)):
        if wanted.starts[row] == wanted.stops[row]:
            continue
        terms = _add_links(inputs, row, links, scores)
        for entry in range(wanted.starts[row], wanted.stops[row]):
            item = wanted.columns[entry]
            wanted.values[entry] = _total(scores[item], dense, row, item)
        if 16 * terms > len(scores):
            for item in range(len(scores)):
                scores[item] = 0
            continue
        for entry in range(inputs.starts[row], inputs.stops[row]):
            span = at(links.spans, SPAN * inputs.columns[entry])
            for cell in range(span[BEGIN], span[END]):
                at(scores, 0)[at(links.candidates, 0)[cell]] = 0


@routine
def _add_links(inputs: Runs, row: int, links: Postings, scores: np.ndarray) -> int:
    first, count = inputs.starts[row], inputs.stops[row] - inputs.starts[row]
    columns, values = at(inputs.columns, first), at(inputs.values, first)
    return multiply(columns, values, count, links, len(scores), at(scores, 0))[1]


@routine
def _consider(
    sums: Any,
    item: int,
    dense: Dense,
    row: int,
    allowed: np.ndarray,
    least: float,
    heaps: np.ndarray,
) -> Any:
    """Offer one item. Returns the links' sum that the next one needs."""
    heap = at(heaps, row * heaps.shape[1])
    if len(allowed) == 0 or allowed[item]:
        offer(heap, heaps.shape[1], _total(sums[item], dense, row, item), item)
    return np.float32(max(floor(heap), least) - dense.ceilings[row])


@routine
def _total(linked: Any, dense: Dense, row: int, item: int) -> Any:
    width = dense.vectors.shape[1]
    product = dot(at(dense.queries, row * width), at(dense.vectors, item * width), width)
    return linked + (dense.biases[item] + product)


@unrolled
def _any_reaches(sums: Pointer, needed: Value) -> Integer:
    found = sums.load(0) >= needed
    for j in range(LANES, SWEEP, LANES):
        found = found | (sums.load(j) >= needed)
    return found.bits()
