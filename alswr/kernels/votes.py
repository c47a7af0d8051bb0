"""Adds up the votes that a history's entries cast for items."""

from typing import Any, NamedTuple

import numpy as np

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.product import BEGIN, END, Counters, Postings, Runs, harvest, multiply
from alswr.kernels.topk import floor, offer
from alswr.kernels.vector import at

LEAST_VOTES = 2


class VoteTable(NamedTuple):
    """For each voter, the items that it votes for, and how strongly."""

    postings: Postings
    items: int
    mean: bool
    """Whether a score is the weighted mean of the history's values, not the sum of their votes."""


class Tally(NamedTuple):
    """One thread's scratch, all zero between rows."""

    counters: Counters
    weights: np.ndarray
    voters: np.ndarray


@kernel
def best_voted(
    histories: Runs,
    left_out: Runs,
    allowed: np.ndarray,
    vote_table: VoteTable,
    tally: Tally,
    heaps: np.ndarray,
) -> None:
    """Offer each history the items with positive scores. An empty `allowed` allows all."""
    counters, top = tally.counters, heaps.shape[1]
    for row in range(len(heaps)):
        _count(histories, row, vote_table, tally)
        for entry in range(left_out.starts[row], left_out.stops[row]):
            counters.sums[left_out.columns[entry]] = 0
        heap = at(heaps, row * top)
        least = np.float32(0)
        for place in range(_collect(histories, row, vote_table, tally)):
            score, item = np.float32(counters.touched_sums[place]), counters.touched[place]
            if score >= least and score > 0 and (len(allowed) == 0 or allowed[item]):
                offer(heap, top, score, item)
                least = floor(heap)


@kernel
def score_wanted(histories: Runs, wanted: Runs, vote_table: VoteTable, tally: Tally) -> None:
    """Set the values of `wanted` to those items' scores, or NaN for a mean of too few votes."""
    for row in range(len(wanted.starts)):
        _count(histories, row, vote_table, tally)
        for entry in range(wanted.starts[row], wanted.stops[row]):
            item = wanted.columns[entry]
            is_scored = not vote_table.mean or tally.voters[item] >= LEAST_VOTES
            wanted.values[entry] = tally.counters.sums[item] if is_scored else np.nan
        _collect(histories, row, vote_table, tally)


@routine
def _count(histories: Runs, row: int, vote_table: VoteTable, tally: Tally) -> None:
    first, sums = histories.starts[row], at(tally.counters.sums, 0)
    columns, count = at(histories.columns, first), histories.stops[row] - first
    multiply(
        columns, at(histories.values, first), count, vote_table.postings, vote_table.items, sums
    )
    if not vote_table.mean:
        return
    for entry in range(count):
        for vote in _votes(vote_table, columns[entry]):
            item = vote_table.postings.candidates[vote]
            tally.weights[item] += abs(vote_table.postings.values[vote])
            tally.voters[item] += 1
    for entry in range(count):
        for vote in _votes(vote_table, columns[entry]):
            item = vote_table.postings.candidates[vote]
            if tally.weights[item]:
                enough = tally.voters[item] >= LEAST_VOTES
                sums[item] = sums[item] / tally.weights[item] if enough else 0
                tally.weights[item] = 0


@routine
def _collect(histories: Runs, row: int, vote_table: VoteTable, tally: Tally) -> int:
    first = histories.starts[row]
    columns, count = at(histories.columns, first), histories.stops[row] - first
    for entry in range(count if vote_table.mean else 0):
        for vote in _votes(vote_table, columns[entry]):
            tally.voters[vote_table.postings.candidates[vote]] = 0
    # Where votes outnumber the items, one sweep of the items is quicker than a second walk.
    votes = 0
    for entry in range(count):
        votes += len(_votes(vote_table, columns[entry]))
    if votes > vote_table.items:
        return harvest(
            columns, 0, vote_table.postings, vote_table.items, vote_table.items, tally.counters
        )
    return harvest(columns, count, vote_table.postings, vote_table.items, 0, tally.counters)


@routine
def _votes(vote_table: VoteTable, voter: Any) -> Any:
    return range(vote_table.postings.spans[voter, BEGIN], vote_table.postings.spans[voter, END])
