"""Lloyd's iterations: each row goes to its nearest centroid, and that to its rows' mean."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alswr import progress
from alswr.clustering.points import Centroids, Points
from alswr.clustering.seeding import largest
from alswr.errors import InputError

MOST_ITERATIONS = 300
_QUIET_SECONDS = 10


@dataclass(frozen=True)
class Solution:
    centroids: Centroids
    labels: np.ndarray
    """The nearest centroid of each of this rank's rows."""
    squares: np.ndarray
    """Their squared distances, in the data's units."""
    inertia: float
    iterations: int

    @classmethod
    def of(
        cls, points: Points, centroids: Centroids, labels: np.ndarray, iterations: int
    ) -> Solution:
        """Collective."""
        squares = points.squares(centroids, labels) * points.scaling.unit**2
        inertia = points.group.sum((squares * points.weights).sum())
        return cls(centroids, labels, squares, inertia, iterations)


class ClusterSums:
    """The clusters' sums, which follow the rows that change. Its methods are collective."""

    def __init__(self, points: Points, count: int) -> None:
        self._points, self._labels = points, np.full(len(points), -1, np.int32)
        self._sums, self.masses = points.zero_sums(count), np.zeros(count, np.int64)

    def follow(self, labels: np.ndarray) -> int:
        """Returns the weight of the rows that moved. The label -1 leaves a row out."""
        points, moved = self._points, np.flatnonzero(labels != self._labels)
        points.move(self._sums, moved, self._labels, labels)
        weights, size = points.weights[moved], len(self.masses) + 1
        gained, lost = (
            np.bincount(own[moved] + 1, weights, size) for own in (labels, self._labels)
        )
        change = points.group.sum(np.append(weights.sum(), (gained - lost)[1:]).astype(np.int64))
        self.masses, self._labels = self.masses + change[1:], labels
        return int(change[0])

    def means(self, *, as_they_are: bool = False) -> Centroids:
        """Under the cosine they are scaled to length 1, unless they are wanted `as_they_are`."""
        points = self._points
        sums = points.group.sum(self._sums) if points.group.size > 1 else self._sums
        return points.means(sums, self.masses, points.scaling.is_spherical and not as_they_are)


def lloyd(
    points: Points,
    centroids: Centroids,
    iterations: int | None,
    tolerance: float,
    trimmed: Callable[[Centroids, np.ndarray], np.ndarray] | None = None,
) -> Solution:
    """Collective. Exactly so many iterations, or until at most that share of the rows moves.

    `trimmed` gives the labels with -1 for the rows that are to have no say in the means.
    """
    group, count = points.group, len(centroids)
    assign, totals = points.assigner(count), ClusterSums(points, count)
    limit, spoke = MOST_ITERATIONS if iterations is None else iterations, time.monotonic()
    with progress.task("Clustering", iterations) as advance:
        for done in range(limit + 1):
            moved = 0
            while True:
                labels = assign(centroids)
                moved += totals.follow(trimmed(centroids, labels) if trimmed else labels)
                if totals.masses.all():
                    break
                centroids = _relocated(points, centroids, labels, totals.masses)
            if time.monotonic() > spoke + _QUIET_SECONDS:
                group.say(f"Iteration {done}: {moved / points.mass:.2%} of the rows moved")
                spoke = time.monotonic()
            if done == limit or (iterations is None and done and moved <= tolerance * points.mass):
                break
            if moved:
                centroids = totals.means()
            advance(1)
    if iterations is None and done == limit:
        group.say(f"Stopped after {done} iterations, with {moved:,} rows still moving")
    return Solution.of(points, centroids, labels, done)


def _relocated(
    points: Points, centroids: Centroids, labels: np.ndarray, masses: np.ndarray
) -> Centroids:
    """Centroids without rows go to the rows that are farthest from theirs."""
    empty, squares = np.flatnonzero(masses == 0), points.squares(centroids, labels)
    squares[(points.weights == 0) | (squares <= points.resolution())] = 0
    numbers, found = largest(points, squares, max(len(empty), 1024))
    if not len(numbers):
        raise InputError(
            f"--clusters {len(masses):,} is more than the data's "
            f"{np.count_nonzero(masses):,} distinct rows"
        )
    # Equal rows are equally far, and only one of them can be of use.
    numbers = numbers[np.diff(found, prepend=np.inf) < 0][: len(empty)]
    return points.replaced(centroids, empty[: len(numbers)], points.at(numbers))
