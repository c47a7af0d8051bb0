"""K-means, from rows to the best of some runs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from alswr.clustering.dense import DensePoints
from alswr.clustering.lloyd import Solution, lloyd
from alswr.clustering.options import ClusterOptions
from alswr.clustering.points import Centroids, Points
from alswr.clustering.seeding import seeds
from alswr.clustering.sparse import SparsePoints
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.linalg.rows import AnyRows, largest_value, square_lengths, unit_rows
from alswr.parallel.group import Group


@dataclass(frozen=True)
class Assigned:
    """Some of this rank's rows, with their clusters."""

    ids: pl.Series
    rows: AnyRows
    labels: np.ndarray
    squares: np.ndarray

    def frame(self) -> pl.DataFrame:
        distances = np.sqrt(self.squares).astype(np.float32)
        return pl.DataFrame({"id": self.ids, "cluster": self.labels, "distance": distances})


@dataclass(frozen=True)
class Found:
    """What a method found, the same on every rank."""

    count: int
    iterations: int
    centroids: np.ndarray | None
    """In the data's coordinates. A given graph has none."""
    facts: dict[str, object] = field(default_factory=dict)


def points_of(group: Group, rows: AnyRows, options: ClusterOptions) -> Points:
    """Collective. Under the cosine, rows of zeros have no direction, and so no weight."""
    if options.is_cosine or options.normalize:
        largest_value(group, rows)
        rows = unit_rows(rows, group.threads.map)
    weights = (square_lengths(rows) > 0).astype(np.int64) if options.is_cosine else None
    return weighted_points(group, rows, weights, options.is_cosine)


def weighted_points(
    group: Group, rows: AnyRows, weights: np.ndarray | None, is_spherical: bool = False
) -> Points:
    """Collective."""
    if isinstance(rows, SparseRows):
        return SparsePoints.of(group, rows, weights, is_spherical)
    return DensePoints.of(group, rows, weights, is_spherical)


def check_count(count: int, rows: int, what: str = "rows") -> None:
    if count > rows:
        raise InputError(f"--clusters {count:,} is more than the data's {rows:,} {what}")


def kmeans(
    points: Points,
    count: int,
    options: ClusterOptions,
    trimmed: Callable[[Centroids, np.ndarray], np.ndarray] | None = None,
) -> Solution:
    """Collective. The run with the least inertia."""
    has_zeros = options.is_cosine and points.mass < points.shards.total
    check_count(count, points.mass, "rows that are not all zeros" if has_zeros else "rows")
    points.check_memory(count)
    best = None
    for run in range(options.runs):
        start = seeds(points, count, np.random.default_rng([options.seed, run]))
        found = lloyd(points, start, options.iterations, options.tolerance, trimmed)
        points.group.detail(f"Run {run + 1} has the inertia {found.inertia:.6g}")
        # Runs that find the same clusters differ by rounding, which must not choose among them.
        if best is None or found.inertia < best.inertia * (1 - 1e-9):
            best = found
    assert best is not None
    return best


def continued(points: Points, matrix: np.ndarray, options: ClusterOptions) -> Solution:
    """Collective. From given centroids. With no iterations they stay, and some may get no row."""
    points.check_memory(len(matrix))
    centroids = points.centroids(unit_rows(matrix) if options.is_cosine else matrix)
    if options.iterations == 0:
        return assigned(points, centroids)
    check_count(len(matrix), points.mass)
    return lloyd(points, centroids, options.iterations, options.tolerance)


def assigned(points: Points, centroids: Centroids) -> Solution:
    """Collective. Each row with its nearest of these centroids."""
    return Solution.of(points, centroids, points.assigner(len(centroids))(centroids), 0)
