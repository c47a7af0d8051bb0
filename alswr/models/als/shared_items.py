"""Solves shared items from sums over ranks, so that their users stay home.

Exact solvers add up partial Gram matrices. The sums of one block travel while the next is built.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alswr.data.item_layout import SharedBlock
from alswr.data.sparse import SparseRows
from alswr.kernels.als import nonnegative, partial
from alswr.kernels.als.problem import Problem, Solution
from alswr.kernels.shape import LANES, padded
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import Gramian
from alswr.models.als.halfstep import problem_of
from alswr.models.als.objective import Objective
from alswr.parallel.group import Group
from alswr.parallel.partition import even_work, spans

_BLOCKS_ON_THE_WAY = 5
"""Between hosts, so that a slow moment of one rank or of the link holds nobody up."""
_RECORD_WORK = 16
"""Writing a record takes about as long as adding this many entries to it."""


@dataclass(frozen=True)
class SharedProblem:
    """The shared items that this rank solves, and this rank's users."""

    group: Group
    objective: Objective
    gramian: Gramian
    users: Factors
    items: Factors
    penalties: np.ndarray
    prior: Factors | None

    def for_kernels(self, rows: SparseRows, table: Factors) -> Problem:
        base, typical = self.gramian.unrotated_base, self.gramian.typical
        prior = self.prior or Factors.zeros(0, table.count)
        return problem_of(self.objective, rows, self.penalties, table, base, typical, prior)


def solve_by_grams(
    shared: SharedProblem, blocks: list[SharedBlock], advance: Callable[[float], None]
) -> None:
    """Collective. Update the items in place. `advance` is told each share of the work."""
    group, size = shared.group, partial.record_size(shared.users.count)
    most = max(len(block.items) for block in blocks) + group.size
    depth = _BLOCKS_ON_THE_WAY if group.host_count() > 1 else 1
    buffers = np.empty((depth + 1, 2, most * size), np.float32)
    scratch = _Scratch(shared, max(int(block.entries.counts.max()) for block in blocks))
    on_the_way: deque[tuple[SharedBlock, np.ndarray, Callable[[], None]]] = deque()

    def solve_oldest() -> None:
        block, parts, arrive = on_the_way.popleft()
        arrive()
        _solve(shared, block, parts, scratch)
        advance(1 / len(blocks))

    for number, block in enumerate(blocks):
        sent, received = buffers[number % len(buffers)]
        records = sent[: len(block.items) * size].reshape(-1, size)
        parts = received[: group.size * block.solvers.size * size].reshape(group.size, -1, size)
        _build(shared, block.entries, records, scratch)
        outgoing = np.split(records, block.solvers.bounds[1:-1])
        swap = functools.partial(group.swap, outgoing, list(parts))
        on_the_way.append((block, parts, group.in_background(swap)))
        if len(on_the_way) > depth:
            solve_oldest()
    while on_the_way:
        solve_oldest()


class _Scratch(threading.local):
    def __init__(self, shared: SharedProblem, longest: int) -> None:
        count = shared.users.count
        self.solving = nonnegative.scratch_for(count, longest)
        self.spare = partial.spare_record(count)


def _build(
    shared: SharedProblem, entries: SparseRows, records: np.ndarray, scratch: _Scratch
) -> None:
    problem, threads = shared.for_kernels(entries, shared.users), shared.group.threads

    def build(span: tuple[int, int]) -> None:
        own = records[slice(*span)]
        partial.build(problem, span[0], own, scratch.solving.normal, scratch.spare)

    work = entries.starts + _RECORD_WORK * np.arange(len(entries) + 1)
    threads.map(build, even_work(work, 4 * threads.count - 3))


def _solve(shared: SharedProblem, block: SharedBlock, parts: np.ndarray, scratch: _Scratch) -> None:
    problem, threads = shared.for_kernels(block.entries, shared.users), shared.group.threads
    items, first = shared.items, block.own.start
    solution = Solution(items.vectors, items.bias, np.zeros(block.own.stop))

    def solve(span: tuple[int, int]) -> None:
        rows = np.arange(first + span[0], first + span[1], dtype=np.int32)
        given = problem, rows, parts, first, solution
        if shared.objective.nonnegative:
            partial.solve_nonnegative(*given, scratch.solving, scratch.spare)
        else:
            partial.solve(*given, scratch.solving.normal, scratch.spare)

    threads.map(solve, spans(parts.shape[1], padded(1 + parts.shape[1] // threads.count, LANES)))
