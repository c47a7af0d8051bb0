"""Dense rows and centroids in the codes by which most pairs are ruled out."""

from typing import Any

import numpy as np

from alswr.clustering.points import Pairs
from alswr.kernels.codes import SQUARE
from alswr.kernels.kmeans import nearest
from alswr.kernels.kmeans.nearest import BLOCK
from alswr.kernels.shape import aligned_zeros, padded
from alswr.kernels.tiles import PANEL, TILE_ROWS
from alswr.linalg.coding import Coded
from alswr.parallel.partition import spans
from alswr.parallel.threads import Threads

_TASK_FLOATS = 1 << 16
_CENTRE_ROWS = 256


class Screen:
    """Rows with their codes. Nothing here communicates."""

    def __init__(self, threads: Threads, rows: np.ndarray) -> None:
        self.threads, self.rows = threads, rows
        some = rows[:: len(rows) // _CENTRE_ROWS + 1] if len(rows) else np.zeros((1, rows.shape[1]))
        self._centre = np.median(some, axis=0).astype(np.float32)
        self.tasks = row_tasks(threads, rows)
        self._codes, self._terms = Coded.of(threads, rows, self._centre, self.tasks)

    def data(self, rows: slice) -> tuple[np.ndarray, ...]:
        return self.rows[rows], self._codes[rows], self._terms[rows]

    def table(self, centroids: np.ndarray) -> tuple[Any, ...]:
        """The centroids as the kernels take them: plain, in panels, edges, and the worst loss."""
        centroids = read_only(centroids)
        coded = Coded.of(self.threads, centroids, self._centre, [slice(None)])
        return centroids, *coded.in_panels(coded.terms[:, SQUARE], np.inf)

    def closer(self, centroids: np.ndarray, limits: np.ndarray) -> Pairs:
        table, limits = self.table(centroids), limits.astype(np.float32)

        def run(rows: slice) -> tuple[np.ndarray, ...]:
            hidden, scratch = np.full(rows.stop - rows.start, -1, np.int32), tile_scratch()
            room, count = 0, 8 * len(hidden)
            while count > room:
                room = count
                found = tuple(np.empty(room, dtype) for dtype in (np.int32, np.int32, np.float32))
                data = self.data(rows)
                count = nearest.find_closer(data, table, limits[rows], hidden, found, scratch)
            return found[0][:count] + np.int32(rows.start), found[1][:count], found[2][:count]

        nothing = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32)
        parts = [nothing, *self.threads.map(run, self.tasks)]
        return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def read_only(array: np.ndarray) -> np.ndarray:
    """Kernels are compiled for one kind of array, and a mapped file cannot be made writable."""
    view = np.ascontiguousarray(array, np.float32).view()
    view.flags.writeable = False
    return view


def row_tasks(threads: Threads, rows: np.ndarray) -> list[slice]:
    tasks = min(4 * threads.count, rows.size // _TASK_FLOATS + 1) if threads.count > 1 else 1
    return [slice(*span) for span in spans(len(rows), padded(len(rows) // tasks + 1, BLOCK))]


def tile_scratch() -> tuple[np.ndarray, ...]:
    floats = (aligned_zeros(size) for size in (BLOCK, BLOCK, TILE_ROWS * PANEL, TILE_ROWS))
    return np.empty(BLOCK + TILE_ROWS, np.int32), *floats
