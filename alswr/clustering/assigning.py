"""Each dense row's nearest centroid, with bounds that carry over from one call to the next."""

import numpy as np

from alswr.clustering.screening import Screen, row_tasks, tile_scratch
from alswr.kernels.kmeans import few, nearest
from alswr.kernels.kmeans.nearest import BLOCK, FAR, ROUNDED_UP
from alswr.kernels.shape import aligned_zeros, padded
from alswr.kernels.tiles import PANEL
from alswr.linalg.dense_topk import row_norms
from alswr.parallel.threads import Threads, serial_blas

_MOST_GROUPS = 32


class HamerlyAssigner:
    """For few centroids. A row has one bound, and meets them all when that fails."""

    def __init__(self, threads: Threads, rows: np.ndarray) -> None:
        self._threads, self._rows, self._before = threads, rows, np.zeros(0)
        self._labels, self._leads = np.zeros(len(rows), np.int32), np.zeros(len(rows), np.float32)

    def __call__(self, centroids: np.ndarray) -> np.ndarray:
        count = len(centroids)
        moves = row_norms(centroids - (self._before if len(self._before) else centroids))
        drift, self._before = (moves + moves.max()).astype(np.float32) * ROUNDED_UP, centroids
        table = aligned_zeros(centroids.shape[1] + 1, padded(count))
        table[:-1, :count], table[0, count:] = centroids.T, np.inf
        table[-1] = np.arange(padded(count))

        def run(rows: slice) -> None:
            scratch = np.empty(BLOCK + 2 * few.HEIGHT, np.int32), aligned_zeros(2 * few.HEIGHT)
            state = self._labels[rows], self._leads[rows]
            few.reassign(self._rows[rows], table, state, drift, scratch)

        self._threads.map(run, row_tasks(self._threads, self._rows))
        return self._labels.copy()


class YinyangAssigner:
    """For many centroids. A row has a bound for each group of them."""

    def __init__(self, screened: Screen) -> None:
        self._screen, self._before = screened, np.zeros(0)

    def __call__(self, centroids: np.ndarray) -> np.ndarray:
        if not len(self._before):
            self._start(centroids)
        placed = centroids[self._ids]
        moves = row_norms(placed - self._before).astype(np.float32) * ROUNDED_UP
        drift = moves, np.maximum.reduceat(moves, self._starts[:-1] * PANEL)
        table = (*self._screen.table(placed), self._ids, self._starts, self._group_of)
        self._before, labels = placed, np.empty_like(self._nearest)

        def run(rows: slice) -> None:
            state = self._nearest[rows], self._uppers[rows], self._lowers[rows.start // BLOCK :]
            nearest.reassign(self._screen.data(rows), table, state, drift, tile_scratch())
            self._ids.take(self._nearest[rows], out=labels[rows], mode="wrap")

        self._screen.threads.map(run, self._screen.tasks)
        return labels

    def _start(self, centroids: np.ndarray) -> None:
        rows, panels = len(self._screen.rows), padded(len(centroids), PANEL) // PANEL
        groups = min(panels, _MOST_GROUPS)
        with serial_blas():
            self._ids = _neighbourly(centroids, np.arange(len(centroids), dtype=np.int32))
        self._starts = np.arange(groups + 1) * panels // groups
        self._group_of = np.repeat(np.arange(groups), np.diff(self._starts))
        self._nearest, self._uppers = np.zeros(rows, np.int32), np.full(rows, FAR)
        self._lowers = aligned_zeros(padded(rows, BLOCK) // BLOCK, groups, BLOCK)
        self._before = centroids[self._ids]


def _neighbourly(centroids: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """An order in which a panel holds neighbours, so that most panels are far from a row."""
    if len(ids) <= PANEL:
        return ids
    own = centroids[ids] - centroids[ids].mean(0, dtype=np.float64)
    along = own @ own[row_norms(own).argmax()]
    for _ in range(3):  # towards the principal axis
        along = own @ (along / (np.abs(along).max() or 1) @ own)
    halves = np.split(ids[np.argsort(along)], [padded(len(ids) // 2, PANEL)])
    return np.concatenate([_neighbourly(centroids, half) for half in halves])
