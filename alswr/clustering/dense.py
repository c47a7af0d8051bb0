"""Dense rows as points. Their centroids are the rows of a float32 array."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from alswr.clustering.assigning import HamerlyAssigner, YinyangAssigner
from alswr.clustering.points import Pairs, Points, Scaling
from alswr.clustering.screening import Screen, read_only, row_tasks
from alswr.data.routing import fetch_rows
from alswr.kernels.kmeans import nearest
from alswr.kernels.kmeans.sums import move_dense
from alswr.kernels.shape import padded
from alswr.linalg.rows import block_slices, largest_value, shared_rows, unit_rows
from alswr.parallel.group import Group

_ORIGIN_ROWS = 255
_FEW, _FEW_FLOATS = 16, 4096
_TASK_FLOATS = 1 << 18


class DensePoints(Points):
    @classmethod
    def of(
        cls, group: Group, rows: np.ndarray, weights: np.ndarray | None, is_spherical: bool
    ) -> DensePoints:
        """Collective. Usual float32 rows are not copied."""
        origin: np.ndarray | float = 0.0
        if rows.dtype != np.float32 and not is_spherical:
            shards = group.partition(len(rows))
            some = np.arange(0, shards.total, shards.total // _ORIGIN_ROWS + 1)
            origin = np.median(fetch_rows(group, shards, rows, some), axis=0)
        scaling = Scaling.of(origin, largest_value(group, rows, origin), is_spherical)
        if rows.dtype != np.float32 or scaling.unit != 1:
            source, rows = rows, np.empty(rows.shape, np.float32)

            def convert(own: slice) -> None:
                rows[own] = np.subtract(source[own], origin, dtype=np.float64) / scaling.unit

            group.threads.map(convert, block_slices(rows))
        return cls(group, read_only(rows), rows.shape[1], weights, scaling)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.group.threads, self.rows)

    def sample(self, rows: np.ndarray) -> Points:
        return DensePoints(self.group, read_only(self.rows[rows]), self.width, None, self.scaling)

    def at(self, numbers: np.ndarray) -> np.ndarray:
        return shared_rows(self.group, self.shards, self.rows, numbers)

    def centroids(self, matrix: np.ndarray) -> np.ndarray:
        return self.scaling.applied(matrix).astype(np.float32)

    def matrix(self, centroids: np.ndarray) -> np.ndarray:
        if isinstance(self.scaling.origin, float) and self.scaling.unit == 1:
            return centroids
        return centroids.astype(np.float64) * self.scaling.unit + self.scaling.origin

    def replaced(self, centroids: np.ndarray, which: np.ndarray, others: np.ndarray) -> np.ndarray:
        centroids = centroids.copy()
        centroids[which] = others
        return centroids

    def assigner(self, count: int) -> Callable[[np.ndarray], np.ndarray]:
        if count <= _FEW or padded(count, _FEW) * (self.width + 4) <= _FEW_FLOATS:
            return HamerlyAssigner(self.group.threads, self.rows)
        return YinyangAssigner(self._screen)

    def squares(self, centroids: np.ndarray, labels: np.ndarray) -> np.ndarray:
        out, table = np.empty(len(self)), read_only(centroids)
        self.group.threads.map(
            lambda own: nearest.measure(self.rows[own], table, labels[own], out[own]),
            row_tasks(self.group.threads, self.rows),
        )
        return out

    def closer(self, centroids: np.ndarray, limits: np.ndarray) -> Pairs:
        return self._screen.closer(centroids, limits)

    def zero_sums(self, count: int) -> np.ndarray:
        return np.zeros((count, self.width), np.int64)

    def move(
        self, sums: np.ndarray, moved: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> None:
        tasks = min(self.group.threads.count, len(moved) * self.width // (_TASK_FLOATS + sums.size))
        tables = [sums, *(np.zeros_like(sums) for _ in range(tasks - 1))]
        shares, scale = np.array_split(moved, len(tables)), self.scale
        self.group.threads.map(
            lambda n: move_dense(
                self.rows, scale, (shares[n], before, after, self.weights), tables[n]
            ),
            range(len(tables)),
        )
        for table in tables[1:]:
            sums += table

    def means(self, sums: np.ndarray, masses: np.ndarray, is_spherical: bool) -> np.ndarray:
        means = sums / (self.scale * np.maximum(masses, 1)[:, None])
        return unit_rows(means) if is_spherical else means.astype(np.float32)
