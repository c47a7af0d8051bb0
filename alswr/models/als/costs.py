"""What training costs in memory and traffic. Arithmetic only: nothing here communicates."""

from dataclasses import dataclass

import numpy as np

from alswr.data.exchange import is_routed
from alswr.data.options import ExchangeMethod
from alswr.kernels.shape import padded

# Measured by bench/parallel/clusters.py, as resident bytes.
PROCESS_BYTES = 260e6
RATING_BYTES = 16
"""A column number and a value, by user and again by item."""
_SORTING_BYTES = 20
_SORTING_ACROSS_RANKS_BYTES = 32
_ROW_BYTES = 60


@dataclass(frozen=True)
class Lengths:
    """One side's histogram: `rows[i]` of its rows have `ratings[i]` ratings."""

    ratings: np.ndarray
    rows: np.ndarray

    @classmethod
    def even(cls, rows: float, ratings: float) -> "Lengths":
        return cls(np.array([ratings / rows]), np.array([rows]))

    @property
    def total(self) -> float:
        return float(self.rows.sum())

    def needed_by_one(self, ranks: int) -> float:
        """How many rows a rank's ratings refer to, if each rating is on a rank drawn at random."""
        return float(self.rows @ (1 - (1 - 1 / ranks) ** self.ratings))


@dataclass(frozen=True)
class Costs:
    memory_per_rank: int
    """Peak bytes."""
    traffic_per_iteration: int
    """The bytes that all ranks together receive from other ranks."""
    exchange: dict[str, str]


def estimate(
    users: Lengths, items: Lengths, ranks: int, factors: int, method: ExchangeMethod = "auto"
) -> Costs:
    ratings = float(users.rows @ users.ratings.astype(float)) / ranks
    vector = 4 * (padded(factors) + 1)
    own = (users.total + items.total) / ranks
    held = RATING_BYTES * ratings + vector * own
    # A half-step may rotate its own block; it packs what it routes. One side's copies live at once.
    passing, traffic, exchange = 0.0, 0.0, {}
    for name, side in ("users", users), ("items", items):
        needed = side.needed_by_one(ranks)
        routed = is_routed(method, ranks, needed, side.total)
        exchange[name] = "routed" if routed else "allgather"
        table = needed if routed else side.total
        traffic += vector * table * (ranks - 1)
        held += vector * table * (ranks > 1) + routed * (4 * ratings + 4 * needed)
        passing = max(passing, vector * (side.total / ranks + routed * needed))
    sorting = ratings * (_SORTING_BYTES if ranks == 1 else _SORTING_ACROSS_RANKS_BYTES)
    memory = PROCESS_BYTES + _ROW_BYTES * own + max(sorting, held + passing)
    return Costs(round(memory), round(traffic), exchange)


def ranks_needed(
    users: Lengths, items: Lengths, factors: int, method: ExchangeMethod, memory: float
) -> int | None:
    """About the fewest ranks that fit in that many bytes each; None if no number does."""
    counts = np.unique(np.geomspace(1, 1 << 20, 600).round().astype(int)).tolist()
    peaks = (estimate(users, items, ranks, factors, method).memory_per_rank for ranks in counts)
    return next((ranks for ranks, peak in zip(counts, peaks, strict=True) if peak <= memory), None)
