"""A truncated SVD as a model: users have U·Σ, items have V, and a score is a cell of U·Σ·Vᵀ."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from alswr.data.sparse import SparseRows
from alswr.datasets.origin import joined
from alswr.datasets.text import Vocabulary
from alswr.io.options import ReadOptions
from alswr.linalg.factors import Factors
from alswr.linalg.product import DistributedMatrix
from alswr.linalg.rows import unit_rows
from alswr.models.embeddings import Embeddings
from alswr.models.factor_model import FactorModel
from alswr.models.svd.folding import with_interactions, with_rows
from alswr.models.tables import State, Tables, read_interactions
from alswr.ranking.interactions import Interactions
from alswr.ranking.scorer import Queries

_SETTINGS = ("rank", "pca", "normalize", "oversample", "iterations", "seed")


class SvdModel(FactorModel):
    """Singular values and vectors. With `pca`, the items' biases are the columns' means."""

    kind = "svd"

    def __init__(
        self,
        known: Interactions,
        users: Factors,
        items: Factors,
        singular_values: np.ndarray,
        training: dict[str, Any],
        vocabulary: Vocabulary | None = None,
    ) -> None:
        super().__init__(known, users, items)
        self.singular_values = singular_values
        """Descending, on every rank."""
        self.training, self.vocabulary = training, vocabulary
        self.has_bias, self.duplicates = (
            training["pca"],
            training["source"].get("merged_by", "last"),
        )
        self._centre: np.ndarray | None = None

    @classmethod
    def read(cls, tables: Tables) -> Self:
        known, training, group = read_interactions(tables), tables.nested("training"), tables.group
        users = Embeddings.read(tables, "users", known.users, training["rank"])
        items = Embeddings.read(tables, "items", known.items, training["rank"])
        share = group.share(training["rank"])
        values = group.allgatherv(tables.rows("singular_values", share, row_shape=()))
        vocabulary = None
        if "items/idf" in tables:
            idf = tables.rows("items/idf", known.items.partition, row_shape=())
            vocabulary = Vocabulary(known.items, idf, tables.attribute("mean_length"))
        return cls(known, users.factors, items.factors, values, training, vocabulary)

    def state(self) -> State:
        attributes, tables = super().state()
        share = self.group.share(len(self.singular_values))
        tables["singular_values"] = self.singular_values[share.own]
        if self.vocabulary is not None:
            tables["items/idf"] = self.vocabulary.idf
            attributes["mean_length"] = float(self.vocabulary.mean_length)
        return State(attributes | {"training": self.training}, tables)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: self.training[name] for name in _SETTINGS}

    def facts(self) -> dict[str, Any]:
        sizes = {"users": self.users.total, "items": self.items.total}
        sizes["ratings"] = self.group.sum(int(self.interactions.popularity.sum(dtype=np.int64)))
        figures = {name: self.training[name] for name in ("explained", "seconds")}
        values = {"singular_values": self.singular_values.tolist()}
        return {"kind": self.kind, **sizes, **self.settings, **figures, **values}

    def solved_for(self, rows: SparseRows | np.ndarray) -> Factors:
        """(row − means)·V, which for the training rows is U·Σ."""
        items, rows = self.all_item_factors(), self.scaled(rows)
        if not isinstance(rows, SparseRows):
            return Factors.of((rows - items.bias) @ items.unpadded, np.zeros(len(rows)))
        vectors = DistributedMatrix(self.group, rows).times(items.vectors)
        if self.has_bias:
            if self._centre is None:
                self._centre = (items.bias.astype(np.float64) @ items.vectors).astype(np.float32)
            vectors -= self._centre
        return Factors(vectors, np.zeros(len(rows), np.float32), items.count)

    def scaled(self, rows: Any) -> Any:
        """Rows as the decomposition saw them."""
        return unit_rows(rows) if self.training["normalize"] else rows

    def contributions(self, user: Queries, item: int) -> tuple[pl.DataFrame, float]:
        rows, items = self.scaled(self.rows_of(user)), self.all_item_factors()
        score = self.scorer(user).score(np.zeros(1, np.int32), np.array([item], np.int32))[0]
        shares = rows.values * (
            items.vectors[rows.columns] @ items.vectors[item].astype(np.float64)
        )
        ids = self.all_item_ids(as_given=True).gather(rows.columns)
        return pl.DataFrame({"item": ids, "contribution": shares}), float(score)

    def folded_in(self, data: Any, reading: ReadOptions) -> Self:
        fold = with_interactions if self.training["source"]["kind"] == "pairs" else with_rows
        known, users, items, origin = fold(self, data, reading)
        vocabulary = self.vocabulary and replace(self.vocabulary, terms=known.items)
        folded = type(self)(known, users, items, self.singular_values, self.training, vocabulary)
        folded.origin, folded.action_col = joined(self.origin, origin), self.action_col
        return folded
