"""The best pairs of two tables of sparse rows, without the matrix of all pairs.

Blocks of candidates pass through every rank, and each is multiplied with the rank's queries.
A pair's score serves both of its rows, so within one table a row meets only the rows before it.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from alswr import progress
from alswr.errors import InputError
from alswr.kernels import similarity
from alswr.kernels.product import Postings
from alswr.kernels.shape import LANES, aligned_zeros, padded
from alswr.kernels.similarity import Block, QueryRows
from alswr.kernels.topk import Lists
from alswr.linalg.postings import new_counters, posting_lengths, runs
from alswr.neighbors.cyclic import CyclicRows
from alswr.neighbors.measures import choose_formula
from alswr.neighbors.options import NeighborOptions
from alswr.parallel.memory import memory_per_rank, readable_bytes
from alswr.parallel.partition import Partition, offsets, spans, spans_by_work

# Work is counted in multiply-adds. A task takes some milliseconds.
_TASK_WORK = 3e7
_TASKS_PER_ROUND = 64
_LOOKUP_WORK = 30
# Two heaps, and the copies made in merging them.
_BYTES_PER_PLACE = 48
# Smaller blocks suit the cache, but each one costs every query a look-up for each entry.
_LEAST_BLOCK_ROWS = 2048
_LEAST_POSTING = 150


class Product:
    def __init__(
        self,
        queries: CyclicRows,
        candidates: CyclicRows,
        options: NeighborOptions,
        own: np.ndarray | None = None,
    ) -> None:
        """Collective. `own` has the candidate that each of this rank's rows must not list."""
        self.group, self.queries, self.candidates = queries.group, queries, candidates
        self.top, self.symmetric = options.top, queries is candidates
        self.formula, self.dtype = choose_formula(options, queries.measured, candidates.measured)
        if self.dtype is np.float64:
            self.group.detail("Products are summed in 64 bits, as 32 would round these too much")
        self.left_out = np.full(len(queries.held), -1, np.int32)
        if own is not None:
            self.left_out = self.group.allgatherv(own.astype(np.int32))[queries.mine]
        places = len(queries.order) * min(self.top, len(candidates.order))
        needed = _BYTES_PER_PLACE * places / self.group.size
        if needed > (memory := memory_per_rank(self.group)):
            raise InputError(
                f"lists of --top {self.top:,} for {len(queries.order):,} rows need "
                f"{readable_bytes(needed)} a rank, and there is {readable_bytes(memory)}; "
                "lower --top, or use more hosts"
            )
        self.threads = max(self.group.gather_all(self.group.threads.count))
        self._overlaps = self.group.host_count() > 1
        self.asked = self._column_lengths(queries)
        self.offered = self.asked if self.symmetric else self._column_lengths(candidates)

    def lists(self) -> Lists:
        """Collective. The lists of the queries that this rank owns."""
        forward, backward = self.run(both_ways=self.symmetric)
        return self.queries.returned(forward.merged(backward) if self.symmetric else forward)

    def run(self, both_ways: bool) -> tuple[Lists, Lists]:
        """Collective. The lists of this rank's queries, and of its candidates if `both_ways`."""
        queries, candidates = self.queries, self.candidates
        forward = Lists.empty(len(queries.held), min(self.top, len(candidates.order)))
        back_top = min(self.top, len(queries.order)) if both_ways else 0
        backward = Lists.empty(len(candidates.held), back_top)
        mine = QueryRows(
            runs(queries.held, queries.held_order),
            queries.measured.norms[queries.mine],
            queries.mine,
            self.left_out,
            queries.measured.crowded[queries.mine].astype(self.dtype),
            forward.heaps,
        )
        terms, columns = self._survey()
        blocks = self._blocks(terms) if terms else []
        with progress.task("Comparing", len(blocks)) as advance:
            indexes: list[Callable[[], Postings]] = [
                partial(candidates.index, start, stop, columns) for start, stop, _ in blocks
            ]
            for number, (start, stop, share) in enumerate(blocks):
                lists = Lists.empty(stop - start, back_top)
                block = self._block(start, stop, lists, forward, both_ways)
                postings = indexes.pop(0)()
                self._share_floors(block)
                if self._overlaps and number + 1 < len(blocks):
                    indexes[0] = self.group.in_background(indexes[0])
                for done in self._multiply(mine, block, postings, start, terms * share):
                    advance(done)
                del postings
                merged = candidates.merge(lists, start, stop)
                backward.heaps[candidates.share(start, stop)] = merged.heaps
        return forward, backward

    def _column_lengths(self, table: CyclicRows) -> np.ndarray:
        return self.group.sum(posting_lengths(runs(table.held, slice(None)), table.held.width))

    def _survey(self) -> tuple[float, Partition]:
        """How many terms a query's entry makes, and columns of equal work for all."""
        group, asked, offered = self.group, self.asked, self.offered
        terms = float((asked * offered.astype(np.float64)).sum()) / max(asked.sum(), 1)
        cuts = offsets(offered).searchsorted(np.arange(group.size) * offered.sum() / group.size)
        return terms, Partition(np.append(cuts, len(offered)), group.rank)

    def _blocks(self, terms: float) -> list[tuple[int, int, float]]:
        """Blocks and their shares of the entries, given how many terms a query's entry makes."""
        group, table = self.group, self.candidates
        counts = table.measured.counts[table.order]
        before = offsets(counts[counts > 0])
        most_entries = max(group.round_bytes // 32, before[-1] / group.size)
        most_rows = max(_LEAST_BLOCK_ROWS, padded(int(len(before) * _LEAST_POSTING / terms)))
        return [
            (low + start, low + stop, (before[low + stop] - before[low + start]) / before[-1])
            for low, high in spans(len(before) - 1, most_rows)
            for start, stop in spans_by_work(before[low : high + 1], most_entries)
        ]

    def _block(
        self, start: int, stop: int, lists: Lists, forward: Lists, wants_lists: bool
    ) -> Block:
        ids = self.candidates.order[start:stop]
        norms = self.candidates.measured.norms[ids]
        rough_norms, floors = aligned_zeros(2, padded(len(ids)))
        rough_norms[: len(ids)] = np.minimum(norms, np.finfo(np.float32).max)
        floors[:] = self.formula.least if wants_lists else np.inf
        if self.symmetric:  # these rows already have lists, from the earlier blocks
            reached = Lists(forward.heaps[self.candidates.share(start, stop), :1]).best_first()[1]
            own = floors[(self.group.rank - start) % self.group.size : len(ids) : self.group.size]
            np.maximum(own, reached[:, 0], out=own)
        width = self.candidates.measured.crowded.shape[1]
        crowded: np.ndarray = np.zeros((len(floors), width), self.dtype)
        crowded[: len(ids)] = self.candidates.measured.crowded[ids]
        locks = np.zeros(len(ids), np.int32)
        return Block(norms, rough_norms, ids, crowded, floors, lists.heaps, locks)

    def _share_floors(self, block: Block) -> None:
        """Collective. What one rank has found for a candidate spares the others their weaker pairs.

        Kernels may raise floors meanwhile. A rise that is lost only leaves an older, valid floor.
        """
        highest = self.group.allgatherv(block.floors[None].copy()).max(axis=0)
        np.maximum(block.floors, highest, out=block.floors)

    def _multiply(
        self, mine: QueryRows, block: Block, postings: Postings, start: int, terms: float
    ) -> Iterator[float]:
        """Collective. Compare the queries with one block. Yields the share that each round did."""
        group, queries, size = self.group, self.queries, len(block.ids)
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

        step = min(_TASK_WORK * group.size, work[-1] / (4 * self.threads) + 1)
        tasks = [queries.share(first + a, first + b) for a, b in spans_by_work(work, step)]
        done = 0
        while done < len(tasks):
            if done and self._overlaps:
                group.in_background(partial(self._share_floors, block))
            elif done:
                self._share_floors(block)
            # Floors rise ever more slowly, so rounds grow.
            count = min(2 * done + 4 * self.threads, _TASKS_PER_ROUND * self.threads)
            count = len(group.threads.map(compare, tasks[done : done + count]))
            done += count
            yield count / len(tasks)
