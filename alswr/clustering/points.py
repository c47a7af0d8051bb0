"""What k-means needs of rows, whether they are dense or sparse."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from alswr.errors import InputError
from alswr.parallel.group import Group

Centroids = Any
"""Each kind of points has its own form for them. All have a length."""


class Pairs(NamedTuple):
    """Rows and centroids that are close. A centroid's rows ascend."""

    rows: np.ndarray
    centroids: np.ndarray
    squares: np.ndarray


class Scaling(NamedTuple):
    """Points are (row − origin) / unit, so that float32 holds them and their squares well."""

    origin: np.ndarray | float
    unit: float
    largest: float
    """No coordinate of a point is larger."""
    is_spherical: bool
    """Whether centroids are scaled to length 1."""

    @classmethod
    def of(cls, origin: np.ndarray | float, largest: float, is_spherical: bool) -> Self:
        is_usual = largest == 0 or 2.0**-20 < largest < 2.0**40
        unit = 1.0 if is_usual else 2.0 ** math.floor(math.log2(largest))
        return cls(origin, unit, largest / unit or 1.0, is_spherical)

    def applied(self, matrix: np.ndarray) -> np.ndarray:
        """Centroids in the data's coordinates, in those of the points."""
        moved = np.subtract(matrix, self.origin, dtype=np.float64) / self.unit
        if np.abs(moved).max(initial=0) > 2.0**50:
            raise InputError("the centroids are of a far larger scale than the rows")
        return moved


class Points(ABC):
    """This rank's rows, each standing for a whole number of rows. Creating them is collective.

    A row's results depend on no other row, so they are the same on any ranks and threads.
    """

    def __init__(
        self, group: Group, rows: Any, width: int, weights: np.ndarray | None, scaling: Scaling
    ) -> None:
        self.group, self.rows, self.width, self.scaling = group, rows, width, scaling
        self.weights = np.ones(len(rows), np.int64) if weights is None else weights
        self.shards = group.partition(len(rows))
        self.mass = int(group.sum(self.weights.sum()))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def scale(self) -> float:
        """The finest steps in which all rows add up within an int64."""
        return 2.0 ** math.floor(61 - math.log2(self.scaling.largest * max(self.mass, 1)))

    def check_memory(self, count: int) -> None:  # noqa: B027
        """Collective. Refuse more centroids than a rank can hold, if they can outweigh the rows."""

    def resolution(self) -> np.ndarray | float:
        """For each row, the squared distance under which it may not tell two centroids apart."""
        return 0.0

    @abstractmethod
    def sample(self, rows: np.ndarray) -> Points:
        """Collective. Some of this rank's rows."""

    @abstractmethod
    def at(self, numbers: np.ndarray) -> Centroids:
        """Collective. Centroids on the rows with these global numbers, which all ranks name."""

    @abstractmethod
    def centroids(self, matrix: np.ndarray) -> Centroids:
        """From a row for each centroid, in the data's coordinates."""

    @abstractmethod
    def matrix(self, centroids: Centroids) -> np.ndarray:
        """The inverse of `centroids`."""

    @abstractmethod
    def replaced(self, centroids: Centroids, which: np.ndarray, others: Centroids) -> Centroids:
        """A copy in which the others take these places."""

    @abstractmethod
    def assigner(self, count: int) -> Callable[[Centroids], np.ndarray]:
        """A function from so many centroids to each row's nearest, quicker if they move little."""

    @abstractmethod
    def squares(self, centroids: Centroids, labels: np.ndarray) -> np.ndarray:
        """Each row's squared distance to its centroid."""

    @abstractmethod
    def closer(self, centroids: Centroids, limits: np.ndarray) -> Pairs:
        """The pairs whose squared distance is under the row's limit."""

    @abstractmethod
    def zero_sums(self, count: int) -> np.ndarray:
        """The sums of that many empty clusters."""

    @abstractmethod
    def move(
        self, sums: np.ndarray, moved: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> None:
        """Take the `moved` rows from one cluster's sum to another's. The label -1 is neither."""

    @abstractmethod
    def means(self, sums: np.ndarray, masses: np.ndarray, is_spherical: bool) -> Centroids:
        """From all ranks' sums. Spherical means are scaled to length 1."""
