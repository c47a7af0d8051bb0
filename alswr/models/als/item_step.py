"""The half-step of the items: rare ones from their users' vectors, shared ones from sums."""

from collections.abc import Callable

import numpy as np

from alswr.data.exchange import Exchange
from alswr.data.item_layout import ItemLayout, Order
from alswr.data.matrix import Matrix
from alswr.kernels.shape import LANES
from alswr.linalg.factors import Factors
from alswr.models.als.costs import BLOCK_BYTES, Workload, users_scheme
from alswr.models.als.gramian import Gramian
from alswr.models.als.halfstep import HalfStep
from alswr.models.als.shared_gradient import solve_by_gradient
from alswr.models.als.shared_items import SharedProblem, solve_by_grams
from alswr.models.als.supply import PiecewiseStep, Supply, piece_count

_MOST_BLOCK_BYTES = 1 << 26
_CACHED_BYTES = 1 << 19


class ItemStep:
    """For one objective and solver. Creating it and every method are collective."""

    def __init__(
        self,
        matrix: Matrix,
        work: Workload,
        counts: np.ndarray,
        shared_from: float,
        chosen: np.ndarray | None,
        previous: ItemStep | None,
    ) -> None:
        """`counts` has the ratings of all items, and `chosen` is a mask of those to solve."""
        self._matrix, self._work = matrix, work
        group, owners = matrix.group, matrix.items.partition
        solved = np.ones(len(counts), bool) if chosen is None else group.allgatherv(chosen, owners)
        shared = np.flatnonzero(solved & (counts >= shared_from))
        rare = solved & (counts < shared_from)
        order: Order = "by user" if work.by_gradient else "by item"
        blocks = _blocks(work, shared, counts[shared]) if len(shared) else []
        self.layout = _layout(matrix, rare, blocks, order)
        if previous is not None and previous.layout is self.layout:
            self.users: Supply = previous.users
        else:
            self.users = Supply(
                Exchange(group, self.layout.rare, matrix.users.partition, work.method)
            )
        self.scheme = users_scheme(self.users.exchange.method, counts[shared].sum(), counts.sum())
        self.shared_count = len(shared)
        self._objective = objective = work.objective.for_items()
        self._rare = PiecewiseStep(
            self.users.exchange.rows,
            piece_count(group, owners.total * work.vector_bytes, self.users.exchange.rows),
            None if rare.all() else rare[owners.own],
            lambda rows, own: HalfStep(
                group.threads, rows, work.factors, objective, work.solver, own
            ),
        )
        cycles = work.cycles(counts[shared]).values()
        self._shared_cost = float(sum(own.sum() for own in cycles)) / group.size
        self.cost = self._rare.cost + self._shared_cost

    def solve(
        self,
        users: Factors,
        items: Factors,
        gramian: Gramian,
        penalties: np.ndarray,
        prior: Factors | None,
        advance: Callable[[float], None],
        onward: Supply | None,
    ) -> None:
        """Update the items in place."""
        layout = self.layout
        if layout.blocks:

            def at_solvers(side: Factors) -> Factors:
                fetch = layout.to_solvers.array
                return Factors(fetch(side.vectors), fetch(side.bias), side.count)

            own, towards = at_solvers(items), prior and at_solvers(prior)
            given = self._matrix.group, self._objective, gramian, users, own
            shared = SharedProblem(*given, layout.to_solvers.array(penalties), towards)
            solve = solve_by_gradient if self._work.by_gradient else solve_by_grams
            solve(shared, layout.blocks, lambda share: advance(share * self._shared_cost))
            items.vectors[layout.owned] = layout.to_owners.array(own.vectors)
            items.bias[layout.owned] = layout.to_owners.array(own.bias)
        self._rare.solve(self.users.regressors(users, gramian), items, advance, prior, onward)


def _layout(matrix: Matrix, rare: np.ndarray, blocks: list[np.ndarray], order: Order) -> ItemLayout:
    layout = matrix.item_copy
    if not isinstance(layout, ItemLayout) or not layout.holds(rare, blocks, order):
        matrix.item_copy = layout = None
        matrix.item_copy = layout = ItemLayout(matrix, rare, blocks, order)
    return layout


def _blocks(work: Workload, items: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """The shared items, in blocks of about equal work."""
    by_count = np.argsort(-counts, kind="stable")
    items, counts = items[by_count], counts[by_count]
    if work.by_gradient:
        # The few most popular items stay in the cache, and cover the time that the rest travel.
        head = min(_CACHED_BYTES // (2 * work.vector_bytes), len(items) // 2)
        count = 1 if 2 * counts[:head].sum() > counts.sum() else 2
        blocks = [items[:head], *(items[head + n :: count] for n in range(count))]
    else:
        every_lane = min(LANES * work.ranks * work.threads, _MOST_BLOCK_BYTES // work.sum_bytes)
        count = -(-len(items) // max(BLOCK_BYTES // work.sum_bytes, every_lane, work.ranks))
        blocks = [items[n::count] for n in range(count)]
    return [np.sort(block) for block in blocks if len(block)]
