"""Exact nearest neighbours among sparse rows, without the matrix of all pairs.

Rows are put in order of length and dealt to the ranks like cards, which evens out skewed work.
Blocks of candidates then pass through every rank, and each is multiplied with the rank's queries.
A pair's score serves both of its rows, so within one table a row meets only the rows before it.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from alswr import progress
from alswr.algorithms.measures import Measured, choose_formula, measure_rows
from alswr.algorithms.postings import column_counts, index_rows, new_counters, runs
from alswr.data.routing import Route, fetch_rows
from alswr.data.sparse import SparseRows
from alswr.kernels import similarity
from alswr.kernels.product import Runs
from alswr.kernels.shape import LANES, aligned_zeros, padded
from alswr.kernels.similarity import Block, Queries
from alswr.kernels.topk import Lists
from alswr.options.similarity import NeighborOptions
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans, spans_by_work

# Work is counted in multiply-adds. A task takes some milliseconds.
_TASK_WORK = 3e7
_TASKS_PER_ROUND = 16
_LOOKUP_WORK = 30
# Smaller blocks suit the cache, but each one costs every query a look-up for each entry.
_LEAST_BLOCK_ROWS = 2048
_LEAST_POSTING = 150


def sparse_neighbors(group: Group, rows: SparseRows, options: NeighborOptions) -> Lists:
    """Collective. For each of this rank's rows the best other rows, by number over all ranks."""
    table = _Dealt.of(group, measure_rows(group, rows, options.measure))
    earlier, later = _Product(table, table, options).run(both_ways=True)
    return table.returned(earlier.merged(later))


def neighbors_among(
    group: Group,
    rows: SparseRows,
    against: SparseRows,
    options: NeighborOptions,
    own: np.ndarray | None = None,
) -> Lists:
    """Collective. For each of this rank's rows another table's best rows, but not its `own`."""
    product = _product_of(group, rows, against, options)
    if own is not None:
        product.left_out = group.allgatherv(own.astype(np.int32))[product.queries.mine]
    return product.queries.returned(product.run(both_ways=False)[0])


def mutual_neighbors(
    group: Group, left: SparseRows, right: SparseRows, options: NeighborOptions
) -> tuple[Lists, Lists]:
    """Collective. Each table's best rows of the other, from one product."""
    product = _product_of(group, left, right, options)
    forward, backward = product.run(both_ways=True)
    return product.queries.returned(forward), product.candidates.returned(backward)


def _product_of(
    group: Group, left: SparseRows, right: SparseRows, options: NeighborOptions
) -> "_Product":
    sides = [_Dealt.of(group, measure_rows(group, side, options.measure)) for side in (left, right)]
    return _Product(sides[0], sides[1], options)


@dataclass(frozen=True)
class _Dealt:
    """A table in order of length. The row in place p is held by rank p % ranks."""

    group: Group
    measured: Measured
    order: np.ndarray
    """The number of the row in each place."""
    held: SparseRows
    held_order: np.ndarray

    @classmethod
    def of(cls, group: Group, measured: Measured) -> "_Dealt":
        order = np.argsort(-measured.counts, kind="stable").astype(np.int32)
        held, mine = measured.rows, order[group.rank :: group.size]
        if group.size == 1:
            return cls(group, measured, order, held, mine)
        wanted = np.sort(mine)
        held = Route(group, group.partition(len(held)), wanted).sparse(held)
        return cls(group, measured, order, held, wanted.searchsorted(mine))

    @property
    def mine(self) -> np.ndarray:
        return np.ascontiguousarray(self.order[self.group.rank :: self.group.size])

    def share(self, start: int, stop: int) -> slice:
        """Where the places from `start` up to `stop` stand among this rank's rows."""
        return slice(*(len(range(self.group.rank, end, self.group.size)) for end in (start, stop)))

    def by_holder(self, start: int, stop: int) -> np.ndarray:
        """These places, counted from `start`, rank by rank."""
        return np.argsort(np.arange(start, stop) % self.group.size, kind="stable")

    def gather(self, start: int, stop: int) -> Runs:
        """Collective. The rows in these places, on every rank."""
        mine = self.held_order[self.share(start, stop)]
        if self.group.size == 1:
            return runs(self.held, mine)
        part = self.held.take(mine)
        counts, columns, values = map(
            self.group.allgatherv, (part.counts, part.columns, part.values)
        )
        whole = SparseRows(offsets(counts), columns, values, part.width)
        return runs(whole, np.argsort(self.by_holder(start, stop)))

    def merge(self, lists: Lists, start: int, stop: int) -> Lists:
        """Collective. From every rank's lists for these places, the best of this rank's share."""
        ranks = self.group.size
        if ranks == 1:
            return lists
        sending = np.bincount(np.arange(start, stop) % ranks, minlength=ranks)
        receiving = np.full(ranks, sending[self.group.rank])
        heaps = self.group.alltoallv(lists.heaps[self.by_holder(start, stop)], sending, receiving)
        first, *others = np.split(heaps, ranks)
        return Lists(first).merged(Lists(np.hstack(others)))

    def returned(self, lists: Lists) -> Lists:
        """Collective. From the lists of the rows dealt to this rank, those of the rows it owns."""
        group, total = self.group, len(self.order)
        owned = group.partition(len(self.measured.rows))
        numbers = np.empty(total, np.int64)
        numbers[self.order[self.by_holder(0, total)]] = np.arange(total)
        wanted = numbers[owned.start : owned.stop]
        return Lists(fetch_rows(group, group.partition(len(lists)), lists.heaps, wanted))


class _Product:
    def __init__(self, queries: _Dealt, candidates: _Dealt, options: NeighborOptions) -> None:
        self.group, self.queries, self.candidates = queries.group, queries, candidates
        self.top, self.symmetric = options.top, queries is candidates
        self.formula, self.dtype = choose_formula(options, queries.measured, candidates.measured)
        self.left_out = np.full(len(queries.held), -1, np.int32)
        self.round_tasks = _TASKS_PER_ROUND * max(self.group.gather_all(self.group.threads.count))

    def run(self, both_ways: bool) -> tuple[Lists, Lists]:
        """Collective. The lists of this rank's queries, and of its candidates if `both_ways`."""
        queries, candidates = self.queries, self.candidates
        forward = Lists.empty(len(queries.held), min(self.top, len(candidates.order)))
        back_top = min(self.top, len(queries.order)) if both_ways else 0
        backward = Lists.empty(len(candidates.held), back_top)
        mine = Queries(
            runs(queries.held, queries.held_order),
            queries.measured.norms[queries.mine],
            queries.mine,
            self.left_out,
            forward.heaps,
        )
        blocks, terms = self._plan(mine.rows)
        with progress.task("Comparing", len(blocks)) as advance:
            for start, stop, share in blocks:
                lists = Lists.empty(stop - start, back_top)
                block = self._block(start, stop, lists, both_ways)
                for done in self._multiply(mine, block, start, terms * share):
                    advance(done)
                merged = candidates.merge(lists, start, stop)
                backward.heaps[candidates.share(start, stop)] = merged.heaps
        return forward, backward

    def _plan(self, queries: Runs) -> tuple[list[tuple[int, int, float]], float]:
        """Collective. Blocks with their shares of the entries, and the terms an entry makes."""
        group, table = self.group, self.candidates
        asked = offered = group.sum(column_counts(queries, table.held.width))
        if not self.symmetric:
            rows = runs(table.held, table.held_order)
            offered = group.sum(column_counts(rows, table.held.width))
        terms = float((asked * offered.astype(np.float64)).sum()) / max(asked.sum(), 1)
        if terms == 0:
            return [], 0
        counts = table.measured.counts[table.order]
        before = offsets(counts[counts > 0])
        most_entries = max(group.round_bytes // 32, before[-1] / group.size)
        most_rows = max(_LEAST_BLOCK_ROWS, padded(int(len(before) * _LEAST_POSTING / terms)))
        blocks = [
            (low + start, low + stop, (before[low + stop] - before[low + start]) / before[-1])
            for low, high in spans(len(before) - 1, most_rows)
            for start, stop in spans_by_work(before[low : high + 1], most_entries)
        ]
        return blocks, terms

    def _block(self, start: int, stop: int, lists: Lists, wants_lists: bool) -> Block:
        ids = self.candidates.order[start:stop]
        norms = self.candidates.measured.norms[ids]
        rough_norms, floors = aligned_zeros(2, padded(len(ids)))
        rough_norms[: len(ids)] = np.minimum(norms, np.finfo(np.float32).max)
        floors[:] = self.formula.least if wants_lists else np.inf
        return Block(norms, rough_norms, ids, floors, lists.heaps, np.zeros(len(ids), np.int32))

    def _multiply(self, mine: Queries, block: Block, start: int, terms: float) -> Iterator[float]:
        """Collective. Compare the queries with one block. Yields the share that each round did."""
        group, queries, size = self.group, self.queries, len(block.ids)
        table, rows = self.candidates.measured, self.candidates.gather(start, start + size)
        postings = index_rows(group.threads, rows, table.rows.width, table.in_halves)
        del rows
        first = start if self.symmetric else 0
        places = np.arange(group.rank, len(queries.order), group.size)
        limits = places - start if self.symmetric else np.full(len(places), size)
        counts = queries.measured.counts[queries.order[first:]]
        work = offsets(counts * int(terms + _LOOKUP_WORK) + min(size // LANES, 1024))
        scratch = threading.local()

        def compare(share: slice) -> None:
            if not hasattr(scratch, "arrays"):
                scratch.arrays = new_counters(size, self.dtype), aligned_zeros(2, padded(size))
            similarity.nearest(
                *(mine, share.start, share.stop, limits, postings, block, self.formula),
                *(*scratch.arrays, self.symmetric),
            )

        tasks = spans_by_work(work, min(_TASK_WORK * group.size, work[-1] / self.round_tasks + 1))
        for low, high in spans(len(tasks), self.round_tasks):
            group.threads.map(
                compare, (queries.share(first + a, first + b) for a, b in tasks[low:high])
            )
            # What one rank has found for a candidate spares the others their weaker pairs.
            block.floors[:] = group.allgatherv(block.floors[None]).max(axis=0)
            yield (high - low) / len(tasks)
