"""Measures how fast this host solves, on made-up rows, for the model of an iteration's time."""

import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from alswr.data.item_layout import SharedBlock
from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.costs import CACHE_BYTES, MEASURED_FACTORS, Speeds, solver_cycles
from alswr.models.als.gramian import Gramian
from alswr.models.als.halfstep import HalfStep
from alswr.models.als.objective import Objective
from alswr.models.als.options import Solver
from alswr.models.als.shared_gradient import solve_by_gradient
from alswr.models.als.shared_items import SharedProblem
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

_OBJECTIVE = Objective(implicit=True, reg=1, reg_power=0, alpha=1)
_CACHED_ROWS = 4096
_UNCACHED_ROWS = 1 << 20
_ENTRIES = 1 << 18
_MOST_THREADS = 16


def measure_speeds(group: Group) -> Speeds:
    """Collective. The slowest rank's, with all ranks at work. It takes about a second."""
    on_host = len(group.gather_on_host(None))
    group.barrier()
    own = _measure(min(group.threads.count, _MOST_THREADS), on_host)
    return Speeds(*np.max(group.gather_all(own), axis=0).tolist())


@functools.cache
def _measure(threads: int, ranks_on_host: int) -> Speeds:
    alone, random = Group(None, threads), np.random.default_rng(0)
    far = Factors.zeros(max(_UNCACHED_ROWS // ranks_on_host, _UNCACHED_ROWS >> 3), MEASURED_FACTORS)
    near = far.take(np.arange(_CACHED_ROWS))
    near.vectors[:] = random.normal(size=near.vectors.shape) / 8
    far.vectors.reshape(-1, MEASURED_FACTORS)[:] = near.vectors[0]
    gramian = Gramian.of(alone, near, implicit=True, diagonalise=True)

    def seconds(call: Callable[[], object]) -> float:
        def once() -> float:
            started = time.perf_counter()
            call()
            return time.perf_counter() - started

        return threads * statistics.median(once() for _ in range(3))

    def rows_of(length: int, width: int) -> SparseRows:
        height = threads * _ENTRIES // length
        columns = random.integers(0, width // length, (height, length), np.int32)
        columns += np.arange(length, dtype=np.int32) * (width // length)
        starts = np.arange(height + 1) * length
        return SparseRows(starts, columns.ravel(), np.ones(columns.size, np.float32), width)

    def entry_seconds(length: int, solver: Solver, table: Factors) -> float:
        rows = rows_of(length, len(table.bias))
        step = HalfStep(alone.threads, rows, MEASURED_FACTORS, _OBJECTIVE, solver)
        regressors = replace(gramian.regressors(table.vectors, table.bias), basis=None)
        solved = Factors.zeros(len(rows), MEASURED_FACTORS)
        return seconds(lambda: step.solve(regressors, solved)) / len(rows.columns)

    def cycle_seconds(length: int, solver: Solver) -> float:
        cycles = solver_cycles(np.array([length]), MEASURED_FACTORS, _OBJECTIVE, solver)
        return entry_seconds(length, solver, near) * length / sum(cycles.values()).item()  # type: ignore[union-attr]

    rows = rows_of(16, _CACHED_ROWS)
    users, solvers = (
        far.take(np.arange(len(rows)) % len(far.bias)),
        Partition.even(rows.width, 0, 1),
    )
    problem = SharedProblem(alone, _OBJECTIVE, gramian, users, near.copy(), near.bias + 1, None)
    blocks = [SharedBlock(np.arange(rows.width), rows, solvers, slice(0, rows.width))]
    some = replace(far, vectors=far.vectors[: _UNCACHED_ROWS >> 3])
    missed = 1 - CACHE_BYTES / far.vectors.nbytes
    return Speeds(
        dual=cycle_seconds(12, "cholesky"),
        gram=cycle_seconds(128, "cholesky"),
        gradient=cycle_seconds(64, "cg"),
        shared_entry=seconds(lambda: solve_by_gradient(problem, blocks, lambda share: None))
        / len(rows.columns),
        miss=max(0, entry_seconds(1024, "cg", far) - entry_seconds(1024, "cg", near)) / missed,
        rotation=seconds(lambda: gramian.rotated(alone.threads, some.vectors)) / len(some.vectors),
        gramian=seconds(lambda: Gramian.of(alone, some, implicit=True, diagonalise=False))
        / len(some.vectors),
    )
