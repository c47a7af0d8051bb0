"""Exact nearest neighbours among dense vectors that are sharded over ranks.

Every measure is put as bias + bias + vector · vector. No rank holds more than its own share of
the vectors and one visiting block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from alswr import progress
from alswr.data.cells import marked
from alswr.data.routing import fetch_rows
from alswr.errors import InputError
from alswr.kernels.dense import meet_blocks
from alswr.kernels.shape import aligned_zeros, padded
from alswr.kernels.tiles import PANEL
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates, row_norms, tile_scratch
from alswr.neighbors.screening import ScreenedPart, can_screen
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans

MEASURES = ("cosine", "dot", "pearson", "euclidean")
_LARGEST_NORM = 1e18
_ROUND_BYTES = 1 << 25
_BLOCK_FLOATS = 1 << 17
# Fewer rows do not repay their coding, nor raise the floors above the error of wide codes.
_SCREENED_ROWS, _SCREENED_ROWS_A_DIMENSION = 6000, 50


def dense_neighbors(
    group: Group,
    vectors: np.ndarray,
    top: int,
    measure: str = "cosine",
    *,
    against: np.ndarray | None = None,
    own: np.ndarray | None = None,
    allowed: np.ndarray | None = None,
) -> Lists:
    """Collective. A list for each of this rank's vectors, of global row numbers in the table.

    The table is `against`, or else the vectors themselves, and then no row lists itself. `own`
    gives each vector's number in `against`, to be left out, and `allowed` is a mask over this
    rank's rows of `against`. A vector that has no direction has no cosine or Pearson neighbours,
    and is nobody's.
    """
    table = vectors if against is None else against
    with group.agreed():
        _check(vectors, table, measure)
    shards = group.partition(len(table))
    top = min(top, shards.total)
    centre = np.zeros(0)
    if measure == "euclidean":
        centre = group.sum(table.sum(0, dtype=np.float64)) / max(1, shards.total)
    even = group.share(shards.total)
    rows, biases = prepared(table, measure, centre)
    if allowed is not None:
        biases[~allowed] = np.nan
    rows, biases = (_moved(group, part, shards, even) for part in (rows, biases))
    if against is None:
        lists = Lists(_moved(group, _all_pairs(group, rows, biases, even, top), even, shards))
    else:
        queries = prepared(vectors, measure, centre)
        lists = _against(group, *queries, own, Candidates(rows, biases), even, top)
    return _by_distance(group, vectors, table, shards, lists) if measure == "euclidean" else lists


def merged_over_ranks(group: Group, lists: Lists, askers: Partition, first_id: int) -> Lists:
    """Collective. Each rank has lists of its own candidates, numbered from 0, for all ranks' rows.

    Gives the best over all candidates for the rows that this rank asked about.
    """
    heaps = lists.renumbered(first_id).heaps
    parts = group.alltoallv(heaps, askers.counts, np.full(group.size, askers.size))
    return reduce(Lists.merged, map(Lists, np.split(parts, group.size)))


def _check(vectors: np.ndarray, table: np.ndarray, measure: str) -> None:
    if measure not in MEASURES:
        raise InputError(
            f"--measure {measure} is for sparse data; dense vectors take {', '.join(MEASURES)}"
        )
    if vectors.shape[1] != table.shape[1]:
        raise InputError(
            f"vectors of {vectors.shape[1]} numbers cannot be compared with those of "
            f"--against, which have {table.shape[1]}"
        )
    for rows in (vectors,) if table is vectors else (vectors, table):
        if not np.all(row_norms(rows) <= _LARGEST_NORM):
            raise InputError(f"a vector holds NaN or infinity, or is longer than {_LARGEST_NORM}")


def prepared(source: np.ndarray, measure: str, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vectors and biases whose scores rank pairs as the measure does."""
    vectors, biases = np.empty(source.shape, np.float32), np.zeros(len(source), np.float32)
    for start, stop in spans(len(source), _BLOCK_FLOATS // source.shape[1] + 1):
        rows = source[start:stop].astype(np.float64)
        if measure == "pearson":
            rows -= rows[:, :1].copy()  # a constant row becomes exactly zero
            rows -= rows.mean(1, keepdims=True)
        if measure == "euclidean":
            rows -= centre  # less cancels in −|x − y|²/2 = x·y − |x|²/2 − |y|²/2
            biases[start:stop] = -(row_norms(rows) ** 2) / 2
        elif measure != "dot":
            norms = row_norms(rows)
            biases[start:stop][norms == 0] = np.nan
            rows /= np.where(norms == 0, 1, norms)[:, None]
        vectors[start:stop] = rows
    return vectors, biases


def _moved(group: Group, rows: np.ndarray, source: Partition, target: Partition) -> np.ndarray:
    sending = target.overlap(source.start, source.stop)
    return group.alltoallv(rows, sending, source.overlap(target.start, target.stop))


def _against(
    group: Group,
    queries: np.ndarray,
    offsets: np.ndarray,
    own: np.ndarray | None,
    candidates: Candidates,
    shards: Partition,
    top: int,
) -> Lists:
    """The candidates stay, and all ranks' queries visit them in rounds."""
    own = np.full(len(queries), -1) if own is None else own.astype(np.int64)
    lists = Lists.empty(len(queries), top)
    step = _ROUND_BYTES // (group.size * (4 * queries.shape[1] + 8 * lists.top)) + 1
    longest = max(group.gather_all(len(queries)))
    with progress.task("Finding neighbours", longest) as advance:
        for start, stop in spans(longest, step):
            askers = group.partition(len(queries[start:stop]))
            visitors, added, numbers = (
                group.allgatherv(rows[start:stop], askers) for rows in (queries, offsets, own)
            )
            here = np.flatnonzero((numbers >= shards.start) & (numbers < shards.stop))
            left_out = marked(here, numbers[here] - shards.start, askers.total, shards.size)
            found = candidates.best(group.threads, visitors, CandidateFilter(top, left_out), added)
            lists.heaps[start:stop] = merged_over_ranks(group, found, askers, shards.start).heaps
            advance(stop - start)
    return lists


@dataclass(frozen=True)
class _Block:
    """Consecutive rows and their lists so far."""

    vectors: np.ndarray
    biases: np.ndarray
    floors: np.ndarray
    heaps: np.ndarray
    first_id: int

    def __len__(self) -> int:
        return len(self.vectors)

    def arrays(self, start: int, stop: int) -> tuple[np.ndarray, ...]:
        return tuple(a[start:stop] for a in (self.vectors, self.biases, self.floors, self.heaps))

    def part(self, start: int, stop: int) -> _Block:
        vectors, biases, floors, heaps = self.arrays(start, stop)
        return _Block(vectors, biases, floors, heaps, self.first_id + start)


def _all_pairs(
    group: Group, vectors: np.ndarray, biases: np.ndarray, shards: Partition, top: int
) -> np.ndarray:
    """Each pair is scored once: a rank meets itself, and then half of the others in turn."""
    floors = np.full(len(vectors), -np.inf, np.float32)
    mine = _Block(vectors, biases, floors, Lists.empty(len(vectors), top).heaps, shards.start)
    ranks = np.arange(group.size)
    with progress.task("Finding neighbours", shards.size * shards.total / 2) as advance:
        _meet(group, mine, mine, advance)
        for shift in range(1, group.size // 2 + 1):
            guest, host = (group.rank + shift) % group.size, (group.rank - shift) % group.size
            sending = np.where(ranks == host, shards.size, 0)
            receiving = np.where(ranks == guest, shards.counts, 0)
            vectors, biases, floors = (
                group.alltoallv(rows, sending, receiving)
                for rows in (mine.vectors, mine.biases, mine.floors)
            )
            heaps = Lists.empty(len(vectors), top).heaps
            left = mine
            right = _Block(vectors, biases, floors, heaps, int(shards.bounds[guest]))
            # Opposite ranks visit each other, so each takes half of the lower one's rows.
            if guest == host and group.rank < guest:
                left = left.part(0, len(left) // 2)
            elif guest == host:
                right = right.part(len(right) // 2, len(right))
            _meet(group, left, right, advance)
            returned = Lists(group.alltoallv(heaps, receiving, sending))
            mine.heaps[:] = Lists(mine.heaps).merged(returned).heaps
    return mine.heaps


def _meet(group: Group, left: _Block, right: _Block, advance: Callable[[float], None]) -> None:
    """Cut both sides into parts. Parts i and j meet in round i + j, so threads share no list."""
    width, threads = left.vectors.shape[1], group.threads.count
    longest = max(len(left), len(right))
    if not len(left) or not len(right):
        return
    rows = max(_BLOCK_FLOATS // width, 4 * PANEL)
    count = padded(longest // min(rows, 4096) + 1, 4 * threads if longest > 256 * threads else 1)

    def cut(block: _Block) -> list[tuple]:
        step = padded(-(-len(block) // count), PANEL)
        return [(*block.arrays(s, e), block.first_id + s) for s, e in spans(len(block), step)]

    lefts, rights = cut(left), cut(right)
    screens: list[list[ScreenedPart]] = []
    is_large = longest >= max(_SCREENED_ROWS, _SCREENED_ROWS_A_DIMENSION * width)
    if is_large and can_screen(left.vectors) and can_screen(right.vectors):
        sides = [lefts] if left is right else [lefts, rights]
        screens = [group.threads.map(ScreenedPart, parts) for parts in sides]

    def run(pairs: list[tuple[int, int]]) -> None:
        scratch = (aligned_zeros(width, PANEL), aligned_zeros(2, PANEL), *tile_scratch())
        for i, j in pairs:
            is_itself = left is right and i == j
            if is_itself or not (screens and screens[0][i].meets(screens[-1][j])):
                meet_blocks(lefts[i], rights[j], scratch)
            advance(len(lefts[i][0]) * len(rights[j][0]) / (1 + is_itself))

    for turn in range(count):
        pairs = [(i, (turn - i) % count) for i in range(len(lefts))]
        pairs = [(i, j) for i, j in pairs if j < len(rights) and (left is not right or i <= j)]
        group.threads.map(run, (pairs[s:e] for s, e in spans(len(pairs), count // 64 + 1)))


def _by_distance(
    group: Group, vectors: np.ndarray, table: np.ndarray, shards: Partition, lists: Lists
) -> Lists:
    """Score the chosen pairs as 1 / (1 + distance), from differences: products cancel near zero."""
    ids, scores = lists.best_first()
    rows, places = np.nonzero(ids >= 0)
    step = _ROUND_BYTES // (8 * table.shape[1]) + 1
    for start, stop in spans(max(group.gather_all(len(rows))), step):
        cells = rows[start:stop], places[start:stop]
        neighbors = fetch_rows(group, shards, table, ids[cells])
        gaps = np.subtract(neighbors, vectors[cells[0]], dtype=np.float64)
        scores[cells] = 1 / (1 + row_norms(gaps))
    return Lists.of(ids, scores)
