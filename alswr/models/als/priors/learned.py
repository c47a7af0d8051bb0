"""What a model keeps of its priors, so that later users and items get them too."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from alswr.data.ids import Ids
from alswr.data.matrix import Matrix
from alswr.data.sparse import SparseRows
from alswr.kernels.shape import padded_rows
from alswr.linalg.factors import Factors
from alswr.linalg.product import DistributedMatrix
from alswr.models.als.priors.content import Content, Loadings, read_whole, whole_shards
from alswr.models.als.priors.rating_features import rated_features, rater_features
from alswr.models.embeddings import Embeddings
from alswr.models.features.encoder import Encoder
from alswr.models.tables import State, Tables
from alswr.parallel.group import Group

if TYPE_CHECKING:
    from alswr.models.als.priors.trainer import PriorTrainer


@dataclass(frozen=True)
class RatingLoadings:
    """Of the features that the ratings themselves give. Its methods are collective."""

    rated: Embeddings
    """What rating an item says of a user."""
    raters: Embeddings
    """What being rated by a user says of an item."""
    counts: Factors
    """Whole: the prior of an item with one rating, and its slope in the logarithm of more."""
    longest: tuple[int, int]
    """The most ratings of a user, and of an item, that get these features."""

    @classmethod
    def of(cls, trainer: PriorTrainer) -> RatingLoadings:
        users, items, matrix = trainer.of_users, trainer.of_items, trainer.matrix
        own = matrix.items.partition.own
        rated = users.narrow(users.blocks["rated"].loadings[own])
        raters = items.narrow(items.blocks["raters"].loadings)
        counts = items.blocks["counts"].loadings.copy()
        counts[0] -= counts[1] * np.log(trainer.usual_count)
        sides = Embeddings(matrix.items, rated), Embeddings(matrix.users, raters)
        return cls(*sides, items.narrow(counts), trainer.longest)

    def copy_to(self, trainer: PriorTrainer) -> None:
        """The inverse of `of`, for a trainer whose ids may differ."""
        users, items = trainer.of_users, trainer.of_items
        own = self.moved(trainer.matrix)
        users.widen(own.rated.factors.gathered(trainer.group), users.blocks["rated"].loadings)
        items.widen(own.raters.factors, items.blocks["raters"].loadings)
        items.widen(self.counts, counts := items.blocks["counts"].loadings)
        counts[0] += counts[1] * np.log(trainer.usual_count)

    def moved(self, matrix: Matrix) -> RatingLoadings:
        """On a matrix's ids, of which new ones have zeros."""
        return replace(
            self, rated=moved(self.rated, matrix.items), raters=moved(self.raters, matrix.users)
        )

    def user_prior(self) -> UserPrior:
        return UserPrior(self.rated.factors.gathered(self.rated.ids.group), self.longest[0])

    def by_count(self, counts: np.ndarray) -> Factors:
        """What items with so many ratings get for that alone. It does not communicate."""
        logs, own = np.log(np.maximum(counts, 1), dtype=np.float32), self.counts
        vectors = own.unpadded[0] + logs[:, None] * own.unpadded[1]
        return Factors.of(vectors, own.bias[0] + logs * own.bias[1])

    def by_raters(self, rows: SparseRows, counts: np.ndarray) -> Factors:
        """The same for who rated this rank's items. `counts` are those of all the items."""
        items, own = self.rated.ids, self.raters.factors
        matrix = DistributedMatrix(items.group, rater_features(rows, counts, self.longest[1]))
        table = matrix.transposed_times(_wide(own), items.partition)
        return Factors.of(table[:, :-1], table[:, -1])


@dataclass(frozen=True)
class Priors:
    """Its methods are collective."""

    of_items: Embeddings
    is_cold: np.ndarray
    """Which of this rank's items nobody has used. The vector of such an item is its prior."""
    ratings: RatingLoadings | None
    content: Content | None

    @classmethod
    def of(
        cls, trainer: PriorTrainer, features: tuple[Encoder, SparseRows] | None
    ) -> Priors | None:
        """From a finished trainer, whose unused items it gives their vectors."""
        objective, ids, items = trainer.objective, trainer.matrix.items, trainer.items
        if not objective.prior_reg and features is None:
            return None
        counts, prior = trainer.item_counts, trainer.of_items.narrow(trainer.of_items.fitted)
        ratings = RatingLoadings.of(trainer) if objective.prior_reg else None
        priors = cls(Embeddings(ids, prior), counts == 0, ratings, None)
        if features is None:
            return priors
        unexplained = items if ratings is None else added(items, ratings.by_count(counts), -1)
        weights = (counts / trainer.usual_count) ** objective.reg_power * (counts > 0)
        loadings = Loadings.fitted(features[1], ids, unexplained, weights, objective)
        cold = np.flatnonzero(priors.is_cold)
        found = priors.unused(loadings.predicted(trainer.group, features[1].take(cold)))
        for side in items, prior:
            side.vectors[cold], side.bias[cold] = found.vectors, found.bias
        if objective.nonnegative:
            np.maximum(items.vectors, 0, out=items.vectors)
        return replace(priors, content=Content(features[0], loadings))

    def unused(self, predicted: Factors) -> Factors:
        """The vectors of unused items, given what their features predict. It is local."""
        if self.ratings is None:
            return predicted
        return added(predicted, self.ratings.by_count(np.zeros(len(predicted.bias))))

    def summary(self) -> dict[str, Any]:
        """What `info` shows."""
        if self.content is None:
            return {}
        columns = {own.name: own.terms.total for own in self.content.encoder.columns}
        cold = self.of_items.ids.group.sum(int(self.is_cold.sum()))
        return {"features": columns, "cold_items": cold}

    def state(self) -> State:
        group, ratings, content = self.of_items.ids.group, self.ratings, self.content
        tables = self.of_items.shards("items/prior")
        tables["items/cold"] = self.is_cold.astype(np.int32)
        if ratings is not None:
            tables |= ratings.rated.shards("loadings/rated")
            tables |= ratings.raters.shards("loadings/raters")
            tables |= whole_shards(group, "loadings/counts", ratings.counts)
        if content is not None:
            tables |= content.shards(group)
        facts = {"longest": ratings and ratings.longest, "content": content and content.facts()}
        return State({"priors": facts}, tables)

    @classmethod
    def read(cls, tables: Tables, users: Ids, items: Ids, count: int) -> Priors:
        facts, ratings = tables.nested("priors"), None
        if facts["longest"]:
            ratings = RatingLoadings(
                Embeddings.read(tables, "loadings/rated", items, count),
                Embeddings.read(tables, "loadings/raters", users, count),
                read_whole(tables, "loadings/counts", 2, count),
                tuple(facts["longest"]),
            )
        return cls(
            Embeddings.read(tables, "items/prior", items, count),
            tables.rows("items/cold", items.partition, row_shape=()) > 0,
            ratings,
            facts["content"] and Content.read(tables, facts["content"], count),
        )


class UserPrior:
    """Where the items that users rated put them. Nothing here communicates."""

    def __init__(self, rated: Factors, longest: int) -> None:
        """`rated` has the loadings of all the items."""
        self._table, self._count, self._longest = padded_rows(_wide(rated)), rated.count, longest

    def of(self, group: Group, rows: SparseRows) -> Factors:
        table = DistributedMatrix(group, rated_features(rows, self._longest)).times(self._table)
        return Factors.of(table[:, : self._count], table[:, self._count])

    def terms(self, history: SparseRows) -> np.ndarray:
        """What each entry of one user adds to their prior's factors, and then to its bias."""
        values = rated_features(history, self._longest).values
        loadings = self._table[history.columns, : self._count + 1]
        return loadings * (values[:, None] if len(values) else 0)


def added(left: Factors, right: Factors, times: float = 1) -> Factors:
    return Factors.of(left.unpadded + times * right.unpadded, left.bias + times * right.bias)


def moved(side: Embeddings, ids: Ids) -> Embeddings:
    """Collective. On other ids, of which new ones have zeros."""
    side.copy_to(ids, factors := Factors.zeros(ids.partition.size, side.factors.count))
    return Embeddings(ids, factors)


def _wide(factors: Factors) -> np.ndarray:
    return np.column_stack([factors.unpadded, factors.bias])
