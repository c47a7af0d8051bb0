"""A trainer that learns what to pull the vectors towards.

A user's features are the items that they rated. An item's are its raters, their number, and what
--items says of it. Each refit lowers the same loss as the half-steps do.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from alswr.data.cells import shared_entries
from alswr.data.matrix import Matrix, column_counts
from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.objective import Objective
from alswr.models.als.options import Solver, TrainOptions
from alswr.models.als.priors.rating_features import (
    count_features,
    longest_rows,
    rated_features,
    rater_features,
)
from alswr.models.als.priors.regression import Block, ColumnBlock, Regression
from alswr.models.als.trainer import Trainer
from alswr.parallel.partition import Partition

# On the loadings of factors and of biases, as multiples of `Objective.prior_reg`.
_RIDGES = {"rated": (6, 1), "raters": (3, 3), "counts": (3, 3)}
_FEATURE_STEPS, _CATCHING_UP_STEPS = 2, 8


class PriorTrainer(Trainer):
    """Without `features`, and unless it learns `from_ratings`, it is a plain trainer."""

    def __init__(
        self,
        matrix: Matrix,
        options: TrainOptions,
        *,
        from_ratings: bool = False,
        has_bias: bool = False,
        features: SparseRows | None = None,
    ) -> None:
        """`features` has a row for each of this rank's items."""
        group, rows = matrix.group, matrix.by_user
        users, items = matrix.users.partition, matrix.items.partition
        self._has_bias, self._is_learning = has_bias, True
        self._blocks: tuple[dict[str, Block], dict[str, Block]] = {}, {}
        if from_ratings or features is not None:
            counts = column_counts(group, rows)
            self.item_counts = counts[items.own]
            self.used_items = int(np.count_nonzero(counts))
            cells = users.total * self.used_items
            self.usual_count = matrix.summary.ratings / max(cells, 1) ** 0.5
        if from_ratings:
            self.longest = longest_rows(group, rows, counts)
            raters = rater_features(rows, counts, self.longest[1])
            self._blocks[0]["rated"] = Block(group, rated_features(rows, self.longest[0]))
            self._blocks[1]["raters"] = ColumnBlock(group, raters, users, items)
            self._blocks[1]["counts"] = Block(
                group, count_features(self.item_counts, self.usual_count)
            )
        if features is not None:
            is_used = np.repeat(self.item_counts > 0, features.counts)
            self._blocks[1]["features"] = Block(group, features.where(is_used))
        super().__init__(matrix, options)

    def resize(self, factors: int) -> None:
        super().resize(factors)
        self.of_users, self.of_items = self._regressions = [
            Regression(self.group, blocks, len(side.bias), factors, has_bias=self._has_bias)
            for blocks, side in zip(self._blocks, (self.users, self.items), strict=True)
        ]
        self._power: float | None = None

    def set_objective(
        self,
        objective: Objective,
        solver: Solver | None = None,
        users: np.ndarray | None = None,
        items: np.ndarray | None = None,
    ) -> None:
        super().set_objective(objective, solver, users, items)
        if not self.of_items.blocks:
            return
        if objective.reg_power != self._power:
            self._power = objective.reg_power
            for regression, counts in zip(self._regressions, self._counted(), strict=True):
                regression.weigh((np.maximum(counts, 1) / self.usual_count) ** objective.reg_power)
        for regression in self._regressions:
            for name, block in regression.blocks.items():
                scale = objective.feature_reg if name == "features" else objective.prior_reg
                on_factors, on_bias = _RIDGES.get(name, (1, 1))
                block.ridge = scale * on_factors, scale * on_bias
                if not scale and self.group.sum(int(block.loadings.any())):
                    block.loadings[:] = 0
                    regression.refresh()

    def iterate(self, label: str = "Solving", since_noise: int | None = None) -> float:
        # Until the sides have been balanced, their vectors change size under the loadings.
        self._is_learning = since_noise not in (0, 1)
        loss = super().iterate(label, since_noise)
        return loss + self._other_penalties()

    def solve_users(self) -> float:
        return super().solve_users() + self._other_penalties()

    def prior_of(self, side: Factors) -> Factors | None:
        regression = self.of_items if side is self.items else self.of_users
        if not regression.used or not self._is_learning:
            return None
        has_features = regression is self.of_items and self.objective.feature_reg
        regression.refit(side, _FEATURE_STEPS if has_features else 1)
        return regression.narrow(regression.fitted)

    def catch_up(self) -> None:
        """Call it when the vectors, and any loadings of ratings, have come from another model."""
        for regression in self._regressions:
            regression.refresh()
        if self.objective.feature_reg:
            self.of_items.refit(self.items, _CATCHING_UP_STEPS)

    def snapshot(self) -> Callable[[], None]:
        """A function that goes back to the present vectors and loadings."""
        users, items = self.users.copy(), self.items.copy()
        tables = [(own, own.copy()) for side in self._regressions for own in side.tables()]

        def go_back() -> None:
            self.users, self.items = users, items
            for table, saved in tables:
                table[:] = saved

        return go_back

    @contextmanager
    def without_hidden(self) -> Iterator[None]:
        """While the block runs, entries whose values are NaN are nobody's features."""
        blocks = [own.get(name) for own, name in zip(self._blocks, _RIDGES, strict=False)]
        tables = [own.matrix.rows for own in blocks if own is not None]
        rows = self.matrix.by_user
        hidden = rows.where(np.isnan(rows.values)) if tables else rows
        places = [np.flatnonzero(shared_entries(self.group.threads, own, hidden)) for own in tables]
        saved = [own.values[at] for own, at in zip(tables, places, strict=True)]
        for own, at in zip(tables, places, strict=True):
            own.values[at] = 0
        yield
        for own, at, values in zip(tables, places, saved, strict=True):
            own.values[at] = values
        self._power = None  # so that the preconditioners are made again, as after a checkpoint
        for regression in self._regressions if tables else ():
            regression.refresh()

    def shards(self) -> Iterator[tuple[str, Partition, np.ndarray]]:
        """What a checkpoint holds beside the vectors. Having filled them, call `share`."""
        for name, own in zip(("users", "items"), self._regressions, strict=True):
            width = own.count + own.has_bias
            if own.blocks:
                yield f"{name}/prior", getattr(self.matrix, name).partition, own.fitted[:, :width]
            for kind, block in own.blocks.items():
                yield f"loadings/{kind}", block.partition, block.shard[:, :width]

    def share(self) -> None:
        for blocks in self._blocks:
            for block in blocks.values():
                block.share()

    def _counted(self) -> tuple[np.ndarray, np.ndarray]:
        """The entries that the penalties count, of each user and of each item."""
        rows, items = self.matrix.by_user, self.matrix.items.partition
        self._penalised = self.item_counts
        if self.objective.implicit:
            dislikes = column_counts(self.group, rows.where(rows.values <= 0))
            self._penalised = self.item_counts - dislikes[items.own]
        return rows.counts, self._penalised

    def _other_penalties(self) -> float:
        """What a plain trainer's loss lacks: the ridges, and that items are pulled elsewhere."""
        objective, items = self.objective, self.items
        if not self.of_items.used:
            return 0.0
        prior = self.of_items.narrow(self.of_items.fitted)
        moved = np.einsum("ij,ij->i", prior.vectors, prior.vectors - 2 * items.vectors)
        own = moved.astype(np.float64) @ objective.penalties_of(self._penalised)
        own += objective.item_bias_reg * np.sum(
            prior.bias * (prior.bias - 2 * items.bias), dtype=float
        )
        total = self.group.sum(own)
        usual = float(objective.penalties_of(np.ones(1))[0] * self.usual_count**objective.reg_power)
        bias_regs = objective.bias_reg, objective.item_bias_reg
        for regression, bias_reg in zip(self._regressions, bias_regs, strict=True):
            on_factors, on_bias = regression.ridges()
            total += usual * on_factors + bias_reg * on_bias
        return total
