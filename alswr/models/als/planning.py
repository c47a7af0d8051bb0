"""Tells what a training job will need, and refuses one that cannot fit."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Any

import numpy as np

from alswr.data.batch import Batch
from alswr.data.matrix import Matrix, column_counts
from alswr.data.options import ExchangeMethod
from alswr.errors import InputError
from alswr.models.als import schemes
from alswr.models.als.costs import RATING_BYTES, Costs, Lengths, Speeds, Workload, estimate
from alswr.models.als.objective import Objective
from alswr.models.als.options import Solver, TrainOptions
from alswr.models.als.schemes import ranks_needed
from alswr.models.als.speeds import measure_speeds
from alswr.parallel.group import Group
from alswr.parallel.link import SHARED_MEMORY, Link, measure_link
from alswr.parallel.memory import memory_per_rank, readable_bytes

_ASSUMED_BYTES_PER_SECOND = 1.25e9
_THIN_RATINGS = 16
"""With fewer for each user or item, gradient steps save less than their change of basis costs."""
_WEAK_PENALTY = 0.006
"""For each rating, over their span. Under it three steps leave short rows far from solved."""
_WORTHWHILE = 0.7
"""Ranks are worth having while an iteration is this efficient."""


class Planner:
    """Chooses the scheme for a matrix on its ranks. Creating it and every method are collective."""

    def __init__(self, matrix: Matrix, method: ExchangeMethod) -> None:
        self._group, self._method = matrix.group, method
        self._owners = matrix.items.partition
        histograms = self._group.gather_all(np.unique(matrix.by_user.counts, return_counts=True))
        self._users = Lengths(*np.concatenate(histograms, axis=1))
        self.item_counts = column_counts(self._group, matrix.by_user)
        self.link: Link | None = None if self._group.host_count() > 1 else SHARED_MEMORY
        """Between hosts it is measured when a choice first depends on it."""
        self._announced = 0
        self._span = matrix.summary.value_max - matrix.summary.value_min

    def solver_for(self, asked: Solver, factors: int, objective: Objective) -> Solver:
        """`auto` is exact for explicit data on which gradient steps would not pay."""
        if asked != "auto" or objective.implicit:
            return asked
        rows = self._users.total + np.count_nonzero(self.item_counts)
        is_thin = factors <= 64 and self._users.entries < _THIN_RATINGS * rows
        penalty = objective.penalties_of(np.array([factors]))[0] / factors
        return "cholesky" if is_thin or penalty < _WEAK_PENALTY * self._span else "auto"

    def workload(
        self, factors: int, objective: Objective, solver: Solver, chosen: np.ndarray | None = None
    ) -> Workload:
        """`chosen` is a mask of this rank's items that are solved, if not all."""
        group, counts = self._group, self.item_counts
        if chosen is not None:
            counts = counts[group.allgatherv(chosen, self._owners)]
        items = Lengths(*np.unique(counts, return_counts=True))
        threads = min(group.gather_all(group.threads.count))
        sides = self._users, items
        return Workload(*sides, group.size, factors, objective, solver, self._method, threads)

    def shared_from(self, work: Workload) -> float:
        """How many ratings make an item shared. The root decides, so all surely agree."""
        group = self._group
        if self.link is None and group.broadcast(group.is_root and schemes.depends_on_link(work)):
            measured = measure_link(group)
            group.say(f"The link brings each rank {readable_bytes(measured.bytes_per_second)}/s")
            self.link = schemes.rounded(measured)
        least = schemes.choose(work, self.link or Link(1e9)).shared_from if group.is_root else 0
        least = group.broadcast(least)
        count = round(work.items.where(work.items.ratings >= least).total)
        if count and count != self._announced:
            sums = "conjugate-gradient steps" if work.by_gradient else "partial Gram matrices"
            group.say(f"The {count:,} most popular items are solved on all ranks, by {sums}")
        self._announced = count
        return least


def typical_objective(*, implicit: bool, nonnegative: bool = False) -> Objective:
    """One that costs what most do."""
    bias_reg = float(not implicit)
    return Objective(
        implicit=implicit, reg=1, reg_power=1, alpha=1, bias_reg=bias_reg, nonnegative=nonnegative
    )


def plan(
    matrix: Matrix, ranks: int, options: TrainOptions, link_speed: float | None = None
) -> dict[str, Any]:
    """Collective. The costs on that many ranks like the present ones, and how many it takes."""
    group = matrix.group
    work, memory, speeds = _workload(matrix, options), memory_per_rank(group), measure_speeds(group)
    link = Link(link_speed or _ASSUMED_BYTES_PER_SECOND)
    if link_speed is None and group.size > 1:
        link = measure_link(group)
    costs = _costs_on(work, ranks, link, speeds)
    facts = {
        "ranks": ranks,
        "threads": work.threads,
        "factors": options.factor_count,
        "implicit": work.objective.implicit,
        "link_bytes_per_second": round(link.bytes_per_second),
        **asdict(costs),
        "efficiency": _efficiency(work, ranks, link, speeds),
        "ranks_worth_having": ranks_worth_having(work, link, speeds),
        "memory_here": round(memory),
        "ranks_needed": ranks_needed(work, memory),
    }
    del facts["shared_from"]
    return group.broadcast(facts)


def ranks_worth_having(work: Workload, link: Link, speeds: Speeds) -> int:
    counts = schemes.RANK_COUNTS
    return max(takewhile(lambda n: _efficiency(work, n, link, speeds) >= _WORTHWHILE, counts))


def check_fits(matrix: Matrix, options: TrainOptions) -> None:
    """Collective. Call it before any factors are made."""
    work, memory = _workload(matrix, options), memory_per_rank(matrix.group)
    peak = matrix.group.broadcast(schemes.choose(work).memory_per_rank)
    if peak > memory:
        cause = f"{options.factor_count} factors would take about {readable_bytes(peak)}, more than"
        raise _refusal(cause, memory, ranks_needed(work, memory), "about")


def while_they_fit(
    group: Group, batches: Iterable[Batch], options: TrainOptions
) -> Iterator[Batch]:
    """Collective. Passes batches on. Past what memory can hold it only counts, and then refuses."""
    memory, rows = memory_per_rank(group), 0
    for batch in batches:
        rows += len(batch.rows)
        if rows * RATING_BYTES <= memory:
            yield batch
    counts = group.gather_all(rows)
    if max(counts) * RATING_BYTES > memory:
        # The ids are not numbered yet, so the factors are left out.
        side, objective = Lengths.even(1, max(counts) * group.size), _objective(options)
        needed = ranks_needed(Workload(side, side, 1, options.factor_count, objective), memory)
        raise _refusal(f"holding {sum(counts):,} rows takes more than", memory, needed, "at least")


def _costs_on(work: Workload, ranks: int, link: Link, speeds: Speeds) -> Costs:
    """Of the scheme that training would choose."""
    work = replace(work, ranks=ranks)
    chosen = schemes.choose(work, schemes.rounded(link) if link.joins_hosts else SHARED_MEMORY)
    return estimate(work, chosen.shared_from, link, speeds)


def _efficiency(work: Workload, ranks: int, link: Link, speeds: Speeds) -> float:
    one, many = (_costs_on(work, n, link, speeds).seconds_per_iteration for n in (1, ranks))
    return one / (ranks * many)


def _refusal(cause: str, memory: float, ranks: int | None, certainty: str) -> InputError:
    remedy = "No number of ranks would do: give each more memory"
    if ranks is not None:
        remedy = f"It needs {certainty} {ranks:,} ranks with that much each, so more hosts"
    return InputError(
        f"this job does not fit: {cause} the {readable_bytes(memory)} that a rank has. {remedy}, "
        "or a smaller job. ALSWR_MEMORY_PER_RANK=64G overrides the limit"
    )


def _objective(options: TrainOptions) -> Objective:
    implicit = bool(options.wants_implicit)
    usual = typical_objective(implicit=implicit, nonnegative=options.nonnegative)
    return usual if implicit or options.reg == "auto" else replace(usual, reg=options.reg)


def _workload(matrix: Matrix, options: TrainOptions) -> Workload:
    planner = Planner(matrix, options.exchange)
    problem = options.factor_count, _objective(options)
    return planner.workload(*problem, planner.solver_for(options.solver, *problem))
