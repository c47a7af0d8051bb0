"""Arithmetic on contiguous blocks of rows. Nothing here communicates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def offsets(counts: ArrayLike) -> np.ndarray:
    """Where each block starts, and then where the last one ends."""
    counts = np.asarray(counts)
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def spans(total: int, step: int) -> Iterator[tuple[int, int]]:
    """Cut range(total) into (start, stop) pairs of at most `step`."""
    return ((start, min(start + step, total)) for start in range(0, total, step))


def spans_by_work(work_before: np.ndarray, step: float) -> list[tuple[int, int]]:
    """Cut rows into (start, stop) pairs of about `step` work, given `offsets` of their work."""
    rows = len(work_before) - 1
    marks = np.arange(work_before[0] + step, work_before[-1], step)
    cuts = sorted({0, rows, *np.searchsorted(work_before, marks).tolist()})
    return list(zip(cuts[:-1], cuts[1:], strict=True))  # noqa: RUF007


def even_work(before: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Exactly `count` spans of about equal work, given the work before each row."""
    cuts = before.searchsorted(np.linspace(before[0], before[-1], count + 1)).tolist()
    cuts[0], cuts[-1] = 0, len(before) - 1
    return [(cuts[n], cuts[n + 1]) for n in range(count)]


@dataclass(frozen=True)
class Partition:
    """Rank r owns the rows from bounds[r] up to bounds[r + 1]. A block may be empty."""

    bounds: np.ndarray
    rank: int

    @classmethod
    def even(cls, total: int, rank: int, ranks: int) -> Partition:
        return cls(np.array([total * r // ranks for r in range(ranks + 1)], np.int64), rank)

    @property
    def total(self) -> int:
        return int(self.bounds[-1])

    @property
    def start(self) -> int:
        return int(self.bounds[self.rank])

    @property
    def stop(self) -> int:
        return int(self.bounds[self.rank + 1])

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def own(self) -> slice:
        """Picks this rank's block out of all the rows."""
        return slice(self.start, self.stop)

    def own_numbers(self, dtype: type = np.int64) -> np.ndarray:
        """The global numbers of this rank's rows."""
        return np.arange(self.start, self.stop, dtype=dtype)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.bounds)

    def owners(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds, rows, side="right") - 1

    def overlap(self, start: int, stop: int) -> np.ndarray:
        """How many of the rows from `start` up to `stop` each rank owns."""
        return np.diff(np.clip(self.bounds, start, stop))
