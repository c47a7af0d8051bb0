"""Gives an item that nobody has used the vector that its features predict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.draws import uniform_draws
from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.linalg.product import DistributedMatrix
from alswr.models.als.objective import Objective
from alswr.models.als.priors.regression import Block, Regression
from alswr.models.features.encoder import Encoder
from alswr.models.tables import Shard, Tables
from alswr.parallel.group import Group

FIRST_RIDGE = {True: 1.0, False: 3.0}
"""On the loadings of features, for implicit feedback and for ratings."""
_FIRST_STEPS, _FURTHER_STEPS = 6, 4
_HELD_SHARE, _LEAST_HELD = 0.2, 20


@dataclass(frozen=True)
class Loadings:
    """From an item's features to its vector."""

    table: Factors
    """A row for each feature, on every rank."""
    scales: tuple[float, float]
    """What a predicted vector and bias are multiplied by: as far as they held for unseen items."""
    is_normalised: bool
    """Whether vectors get one length. Otherwise items with the commonest words fill the lists."""
    nonnegative: bool

    @classmethod
    def fitted(
        cls,
        features: SparseRows,
        items: Ids,
        vectors: Factors,
        weights: np.ndarray,
        objective: Objective,
    ) -> Loadings:
        """Collective. From a row of each for this rank's items. One of weight 0 has no say."""
        group, implicit = items.group, objective.implicit
        has_say = (weights > 0) & (features.counts > 0)
        is_held = has_say & (uniform_draws(items.partition.own_numbers(), 0) < _HELD_SHARE)
        is_enough = group.sum(int(is_held.sum())) >= _LEAST_HELD
        # In implicit feedback a vector's length is mostly popularity, which features tell badly.
        targets = Factors.of(_unit(vectors.unpadded), vectors.bias) if implicit else vectors

        def fit(rows: np.ndarray, steps: int, start: Factors | None = None) -> Loadings:
            block = Block(group, features.where(np.repeat(rows, features.counts)))
            block.ridge = (FIRST_RIDGE[implicit],) * 2
            shape = len(rows), vectors.count
            regression = Regression(group, {"": block}, *shape, has_bias=bool(objective.bias_reg))
            if start is not None:
                regression.widen(start, block.loadings)
                regression.refresh()
            regression.weigh(weights)
            regression.refit(targets, steps)
            return cls(regression.narrow(block.loadings), (1, 1), implicit, objective.nonnegative)

        trial = fit(has_say & ~is_held if is_enough else has_say, _FIRST_STEPS)
        judged = np.flatnonzero(is_held if is_enough else has_say)
        scales = _slopes(group, trial.predicted(group, features.take(judged)), vectors.take(judged))
        return replace(fit(has_say, _FURTHER_STEPS, trial.table), scales=scales)

    def predicted(self, group: Group, features: SparseRows) -> Factors:
        """It does not communicate."""
        matrix, loadings = DistributedMatrix(group, features), self.table
        vectors = matrix.times(loadings.vectors)[:, : loadings.count]
        if self.nonnegative:
            vectors = np.maximum(vectors, 0)
        vectors = _unit(vectors) if self.is_normalised else vectors
        bias = matrix.times(loadings.bias[:, None])[:, 0]
        return Factors.of(vectors * self.scales[0], bias * self.scales[1])


@dataclass(frozen=True)
class Content:
    """From an item's details to its vector. Its methods are collective."""

    encoder: Encoder
    loadings: Loadings

    def of_listed(self, items: Ids, details: pl.DataFrame) -> tuple[Factors, np.ndarray]:
        """For this rank's items: their vectors, and which have a feature that the model knows."""
        features = self.encoder.rows(items, details)
        return self.loadings.predicted(items.group, features), features.counts > 0

    def facts(self) -> dict[str, Any]:
        own = {name: own for name, own in vars(self.loadings).items() if name != "table"}
        return {"columns": self.encoder.facts(), **own}

    def shards(self, group: Group) -> dict[str, Shard]:
        return self.encoder.shards() | whole_shards(group, "loadings/features", self.loadings.table)

    @classmethod
    def read(cls, tables: Tables, facts: dict[str, Any], count: int) -> Content:
        """The inverse of `facts` and `shards`."""
        encoder = Encoder.read(tables, facts["columns"])
        table = read_whole(tables, "loadings/features", encoder.width, count)
        scales = facts["scales"][0], facts["scales"][1]
        return cls(encoder, Loadings(table, scales, facts["is_normalised"], facts["nonnegative"]))


def whole_shards(group: Group, name: str, table: Factors) -> dict[str, Shard]:
    """This rank's share of a table that every rank has."""
    own = group.share(len(table.bias)).own
    return {f"{name}/factors": table.unpadded[own], f"{name}/bias": table.bias[own]}


def read_whole(tables: Tables, name: str, rows: int, count: int) -> Factors:
    """Collective. The inverse of `whole_shards`."""
    share = tables.group.share(rows)
    vectors = tables.rows(f"{name}/factors", share, row_shape=(count,))
    bias = tables.rows(f"{name}/bias", share, row_shape=())
    return Factors.of(vectors, bias).gathered(tables.group)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-20)


def _slopes(group: Group, predicted: Factors, found: Factors) -> tuple[float, float]:
    def slope(x: np.ndarray, y: np.ndarray) -> float:
        along, size = group.sum(np.array([np.sum(x * own, dtype=np.float64) for own in (y, x)]))
        return float(np.float32(max(along, 0) / size)) if size else 0.0

    return slope(predicted.vectors, found.vectors), slope(predicted.bias, found.bias)
