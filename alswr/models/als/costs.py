"""What training costs in time, memory and traffic. Arithmetic only: nothing here communicates."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alswr.data.exchange import is_routed
from alswr.data.options import ExchangeMethod
from alswr.kernels.als import dual, gradient, partial
from alswr.kernels.shape import padded
from alswr.models.als import halfstep
from alswr.models.als.objective import Objective
from alswr.models.als.options import Solver
from alswr.parallel.link import SHARED_MEMORY, Link

# Measured by bench/parallel/clusters.py, as resident bytes.
PROCESS_BYTES = 260e6
RATING_BYTES = 16
"""A column number and a value, by user and again by item."""
_SORTING_BYTES = 20
_SORTING_AT_HOME_BYTES = 24
_SORTING_ACROSS_RANKS_BYTES = 32
_ROW_BYTES = 60
BLOCK_BYTES = 1 << 21
"""The partial Gram matrices that travel together, unless there are very many ranks."""
CACHE_BYTES = 1 << 24
MEASURED_FACTORS = 64
_WIRE_SECONDS = 1.5e-9
"""The processor time in which a rank sends one byte to another host, and receives one."""
_COPY_SECONDS = 0.2e-9


@dataclass(frozen=True)
class Lengths:
    """One side's histogram: `rows[i]` of its rows have `ratings[i]` ratings."""

    ratings: np.ndarray
    rows: np.ndarray

    @classmethod
    def even(cls, rows: float, ratings: float) -> Lengths:
        return cls(np.array([ratings / rows]), np.array([rows]))

    @property
    def total(self) -> float:
        return float(self.rows.sum())

    @property
    def entries(self) -> float:
        return float(self.rows @ self.ratings.astype(float))

    def where(self, keep: np.ndarray) -> Lengths:
        return Lengths(self.ratings[keep], self.rows[keep])

    def needed(self, chance: float) -> float:
        """How many rows a rank refers to, if it holds each rating with that chance."""
        return float(self.rows @ (1 - (1 - chance) ** self.ratings))


class Speeds(NamedTuple):
    """Seconds on one thread, at MEASURED_FACTORS. The defaults are of a core with AVX-512."""

    dual: float = 0.4e-9
    """For each cycle that halfstep.py counts for this solver, as are the next two."""
    gram: float = 0.4e-9
    gradient: float = 0.7e-9
    shared_entry: float = 60e-9
    """For each entry of a shared item, in all the steps of conjugate gradient."""
    miss: float = 25e-9
    """More for each vector that is fetched from a table too large for the cache."""
    rotation: float = 100e-9
    """For each row that is rotated."""
    gramian: float = 200e-9
    """For each row that is added to YᵀY."""


def solver_cycles(
    ratings: np.ndarray, factors: int, objective: Objective, solver: Solver
) -> dict[str, np.ndarray]:
    """For each of the solvers in `Speeds`, the cycles of the rows of these lengths that it gets."""
    lengths = ratings.astype(np.float32)
    costs = halfstep._costs(lengths, factors, objective, solver)
    choices, cycles = np.argmin(list(costs.values()), axis=0), {}
    for choice, (kernel, cost) in enumerate(costs.items()):
        if kernel is gradient:  # without the handicap by which it is chosen
            cost = halfstep._costs(lengths, factors, objective, "cg")[kernel]
        name = {gradient: "gradient", dual: "dual"}.get(kernel, "gram")
        cycles[name] = np.where(choices == choice, cost, 0.0)
    return cycles


@dataclass(frozen=True)
class Workload:
    users: Lengths
    items: Lengths
    ranks: int
    factors: int
    objective: Objective
    solver: Solver = "auto"
    method: ExchangeMethod = "auto"
    threads: int = 1

    @property
    def by_gradient(self) -> bool:
        """Whether long rows are solved by conjugate gradient, and else exactly."""
        return halfstep.may_use_gradient(self.factors, self.objective, self.solver)

    @property
    def vector_bytes(self) -> int:
        return 4 * (padded(self.factors) + 1)

    @property
    def scale(self) -> float:
        return padded(self.factors, 16) / MEASURED_FACTORS

    @property
    def sum_bytes(self) -> int:
        """What goes to and from each rank for one shared item."""
        if not self.by_gradient:
            return 4 * partial.record_size(self.factors)
        point = 4 * (padded(self.factors) + (self.objective.bias_reg > 0))
        return (gradient.STEPS + 1) * (point + 8) + gradient.STEPS * 4 * padded(self.factors)

    def cycles(self, ratings: np.ndarray) -> dict[str, np.ndarray]:
        return solver_cycles(ratings, self.factors, self.objective, self.solver)

    @functools.cached_property
    def cycles_of_sides(self) -> list[dict[str, np.ndarray]]:
        return [self.cycles(side.ratings) for side in (self.users, self.items)]


@dataclass(frozen=True)
class Costs:
    memory_per_rank: int
    """Peak bytes."""
    traffic_per_iteration: int
    """The bytes that all ranks together receive from other ranks."""
    seconds_per_iteration: float
    exchange: dict[str, str]
    shared_from: float
    """Items with at least this many ratings are solved from sums over ranks."""


def users_scheme(fetched_by: str, shared: float, ratings: float) -> str:
    """The name for how items get at their users, given the ratings of shared items and of all."""
    return "home" if 2 * shared > ratings else fetched_by


def estimate(
    work: Workload, shared_from: float, link: Link = SHARED_MEMORY, speeds: Speeds = Speeds()
) -> Costs:
    ranks, vector, users, items = work.ranks, work.vector_bytes, work.users, work.items
    is_shared = items.ratings >= shared_from
    shared, ratings = items.where(is_shared), users.entries
    rare_ratings, foreign = items.entries - shared.entries, (ranks - 1) / ranks
    tables, exchange, routing = {}, {}, 0.0
    for name, side, entries in ("users", users, rare_ratings), ("items", items, ratings):
        needed = side.needed(entries / max(ratings, 1) / ranks)
        routed = is_routed(work.method, ranks, needed, side.total)
        exchange[name] = "routed" if routed else "allgather"
        tables[name] = vector * (needed if routed else side.total)
        routing += routed * (4 * entries / ranks + 8 * needed)
    exchange["users"] = users_scheme(exchange["users"], shared.entries, items.entries)
    sums = shared.total * (work.sum_bytes + 2 * vector / ranks) * foreign
    arriving = {name: table * foreign for name, table in tables.items()}

    own = (users.total + items.total) / ranks
    held = RATING_BYTES * ratings / ranks + vector * own + routing
    held += sum(tables.values()) * (ranks > 1)
    # A half-step may rotate a copy of its own block. Sums pass through buffers.
    passing = vector * max(items.total, users.total * (exchange["users"] != "home")) / ranks
    buffers = 3 * shared.total * vector if work.by_gradient else min(2 * sums, 6 * BLOCK_BYTES)
    moved = _SORTING_AT_HOME_BYTES if exchange["users"] == "home" else _SORTING_ACROSS_RANKS_BYTES
    sorting = ratings / ranks * (_SORTING_BYTES if ranks == 1 else moved)
    memory = PROCESS_BYTES + _ROW_BYTES * own + max(sorting, held + max(passing, buffers))

    for_users = _solving_seconds(work, 0, speeds)
    for_rare = _solving_seconds(work, 1, speeds, ~is_shared)
    for_shared = _solving_seconds(work, 1, speeds, is_shared)
    if work.by_gradient:
        for_shared = speeds.shared_entry * work.scale * shared.entries / ranks / work.threads
    for_shared += 3 * _COPY_SECONDS * shared.total * work.sum_bytes / work.threads
    seconds = _basis_seconds(work, tables, link, speeds)
    seconds += _overlapped(for_users, arriving["users"], link)
    seconds += _overlapped(for_rare, arriving["items"], link)
    seconds += _overlapped(for_shared, sums, link)
    traffic = ranks * (sum(arriving.values()) + sums)
    return Costs(round(memory), round(traffic), seconds, exchange, shared_from)


def _solving_seconds(
    work: Workload, side: int, speeds: Speeds, keep: np.ndarray | bool = True
) -> float:
    sides = work.users, work.items
    lengths, table_bytes = sides[side], sides[1 - side].total * work.vector_bytes
    rows = lengths.rows * keep
    seconds = sum(
        getattr(speeds, solver) * float(rows @ cycles)
        for solver, cycles in work.cycles_of_sides[side].items()
    )
    missed = max(0.0, 1 - CACHE_BYTES / max(table_bytes, 1))
    seconds += speeds.miss * work.scale * missed * float(rows @ lengths.ratings.astype(float))
    return seconds / work.ranks / work.threads


def _basis_seconds(work: Workload, tables: dict[str, float], link: Link, speeds: Speeds) -> float:
    """Summing YᵀY, rotating into its eigenbasis and back, and the ranks' small talk."""
    rows = (work.users.total + work.items.total) / work.ranks
    seconds = speeds.gramian * rows * (work.objective.implicit or work.by_gradient)
    if halfstep.needs_eigenbasis(work.factors, work.objective, work.solver):
        fetched = sum(tables.values()) / work.vector_bytes
        fetched = fetched if link.joins_hosts else min(fetched, rows)
        seconds += speeds.rotation * (fetched + rows * (1 + work.by_gradient))
    return seconds * work.scale**2 / work.threads + 16 * link.latency_seconds * math.log2(
        work.ranks
    )


def _overlapped(computing: float, arriving: float, link: Link) -> float:
    """The seconds of some computing whose results travel meanwhile, in many pieces."""
    moving = arriving / link.bytes_per_second
    if not link.joins_hosts:
        return computing + moving
    computing += min(moving, _WIRE_SECONDS * arriving)
    return max(computing, moving) + min(computing, moving) / 16
