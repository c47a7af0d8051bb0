"""The interface that every kind of model has."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
import polars as pl

from alswr.calls import Call, method_of
from alswr.data.ids import Ids
from alswr.datasets.dataset import Dataset
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.options import Side
from alswr.datasets.origin import Origin
from alswr.errors import InputError
from alswr.inputs import Actions, Id, Place, Table
from alswr.io.options import ReadOptions
from alswr.models.explanation import explanation
from alswr.models.file import write_model
from alswr.models.lineage import Lineage
from alswr.models.options import ExplainOptions
from alswr.models.prediction import predicted, read_pairs
from alswr.models.search_votes import SearchVotes
from alswr.models.tables import HeldTables, Shard, State, Tables
from alswr.neighbors.options import SimilarOptions
from alswr.parallel.group import Group
from alswr.ranking.options import ListRules, NeighborLimits, RuleOptions
from alswr.ranking.recommender import Recommender
from alswr.ranking.related import Neighborhood, ruled_neighbors
from alswr.ranking.scorer import Queries

if TYPE_CHECKING:
    from alswr.neighbors.kept import KeptCosines


@dataclass(frozen=True, eq=False, repr=False)
class Save(Call):
    path: Place
    """A file or a URL."""


@dataclass(frozen=True, eq=False, repr=False)
class Predict(Call, ReadOptions):
    pairs: Table
    """Any input of user, item rows, or a list of (user, item)."""


@dataclass(frozen=True, eq=False, repr=False)
class Explain(Call, ExplainOptions):
    user: Id | None = None
    item: Id | None = None
    top: int | None = None
    history: Table | None = None
    also: Actions | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Similar(Call, SimilarOptions, NeighborLimits, ListRules):
    top: int = SimilarOptions.top


class Model(Recommender):
    """A fitted model. Every method is collective, and no property is.

    A kind supplies `kind`, `read`, `state` and `scorer`, and can then recommend, predict, be
    evaluated, be saved and be pickled. What else it leaves out is refused with a message.
    """

    kind: ClassVar[str]
    scores_without_seen: ClassVar[bool] = False
    """Whether it can predict, compare and export without its users' stored items."""
    origin: Origin | None = None
    after_save: Callable[[Place], None] | None = None
    """Removes the checkpoint that a saved file makes needless."""
    guests = 0
    """How many rows of its training data were skipped, as they name no user."""
    _cosines: KeptCosines | None = None

    @classmethod
    @abstractmethod
    def read(cls, tables: Tables) -> Self:
        """The model whose `state` these tables hold."""

    def state(self) -> State:
        """What a file or a pickle holds. A kind adds its own to these."""
        tables: dict[str, Shard] = {"users/id": self.users, "items/id": self.items}
        tables |= {"seen": self.seen, "items/popularity": self.interactions.popularity}
        attributes: dict[str, Any] = {"kind": self.kind, "origin": self.origin}
        attributes |= self._input_notes()
        if (recent := self.interactions.recent) is not None:
            attributes["recent_window"], tables["items/recent"] = recent.window, recent.counts
        return State(attributes, tables)

    @classmethod
    def restored(cls, tables: Tables) -> Self:
        """`read`, and then what all kinds share."""
        model = cls.read(tables)
        model.origin = tables.nested("origin") if "origin" in tables else None
        for name in model._input_notes():
            if name in tables:
                setattr(model, name, tables.attribute(name))
        return model

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage()

    def remember(self, dataset: Dataset) -> None:
        """Note where its training data came from, and how that was read."""
        self.origin, self.guests = dataset.origin, dataset.guests
        self.action_col = dataset.action_col

    def _input_notes(self) -> dict[str, Any]:
        return {"action_col": self.action_col, "guests": self.guests or None}

    @property
    def settings(self) -> dict[str, Any]:
        """The hyperparameters that it was fitted with, whether given or chosen."""
        return {}

    @property
    def user_ids(self) -> np.ndarray:
        """The ids of this rank's users, in the order of any table with a row for each."""
        return self.users.as_given(self.users.local).to_numpy()

    @property
    def item_ids(self) -> np.ndarray:
        """The same for this rank's items."""
        return self.items.as_given(self.items.local).to_numpy()

    def facts(self) -> dict[str, Any]:
        """What `info` shows."""
        sizes = {"users": self.users.total, "items": self.items.total}
        ratings = self.group.sum(len(self.seen.columns))
        return {"kind": self.kind, **sizes, "ratings": ratings, **self.settings}

    @method_of(Save)
    def save(self, call: Save) -> None:
        """Write the model as one HDF5 file, which loads on any number of ranks."""
        guard = partial(self.lineage.guard, call.path)
        self.lineage.note(call.path, write_model(self.group, call.path, *self.state(), guard))
        if self.after_save is not None:
            self.after_save(call.path)

    @method_of(Predict)
    def predict(self, call: Predict) -> pl.DataFrame:
        """This rank's part of a table of user, item, prediction, known, in the order of `pairs`."""
        return predicted(self, self.estimates, read_pairs(self, call.pairs, call.part(ReadOptions)))

    @method_of(Explain)
    def explain(self, call: Explain) -> pl.DataFrame:
        """What each event of the user's history adds to the item's score, on the root rank.

        A last row with no item holds the rest, so that the rows sum to the score. For a user whom
        the model does not know, `history` is {item: value} or [item].
        """
        return explanation(self, self.contributions, call.part(ExplainOptions), ReadOptions())

    @method_of(Similar)
    def similar(self, call: Similar) -> pl.DataFrame:
        """This rank's part of a table of id, rank, neighbor, score."""
        parts = call.part(SimilarOptions), call.part(NeighborLimits), call.part(ListRules)
        return self.related(*parts, ReadOptions())

    def related(
        self,
        options: SimilarOptions,
        limits: NeighborLimits,
        rules: RuleOptions,
        reading: ReadOptions,
    ) -> pl.DataFrame:
        """The table of `similar`: the `neighbors` that pass the rules, with their details."""
        candidates = self.neighbor_ids(options)
        near = Neighborhood(self.neighbors, self.items, candidates, candidates.gathered)
        if candidates is self.items:
            near = near._replace(candidate_ids=self.all_item_ids, read_catalog=self.read_catalog)
        return ruled_neighbors(near, options, limits, rules, reading)

    def estimates(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For global numbers, where -1 is unknown: predictions, and which are not fallbacks."""
        known, scores = (users >= 0) & (items >= 0), np.zeros(len(users), np.float32)
        asked, rows = np.unique(users[known], return_inverse=True)
        scores[known] = self.scorer(Queries(asked)).score(rows.astype(np.int32), items[known])
        return scores, known

    def contributions(self, user: Queries, item: int) -> tuple[pl.DataFrame, float]:
        """For one query, a table of item and contribution, and the score that it explains."""
        self._refuse("explain its scores")

    def vectors(self, of: Side) -> LabeledRows:
        """The embeddings of this rank's users or items."""
        self._refuse("be compared, clustered or decomposed by its vectors, as it has none")

    def neighbors(self, options: SimilarOptions, allowed: np.ndarray | None = None) -> pl.DataFrame:
        """The best neighbours among those that a mask over all of `neighbor_ids` allows."""
        from alswr.neighbors.kept import KeptCosines
        from alswr.neighbors.table import neighbors_of

        table = self.vectors(options.of)
        is_usual = options.of == "items" and options.measure is options.action is None
        is_dense = isinstance(table.rows, np.ndarray)
        if not (is_usual and is_dense) or options.id is None or self.group.size > 1:
            return neighbors_of(table, options, allowed=allowed)
        if self._cosines is None:
            self._cosines = KeptCosines(table)
        return self._cosines.neighbors(options, allowed)

    def neighbor_ids(self, options: SimilarOptions) -> Ids:
        """What an item's neighbours are drawn from."""
        return self.secondary.get(options.action or self.primary, self.items)

    def export_frames(self, of: Side | None) -> Iterator[pl.DataFrame]:
        """The table of `export`, in bounded frames. Iterating is not collective."""
        self._refuse("be exported")

    def folded_in(self, data: Any, reading: ReadOptions) -> Self:
        """A copy that also knows these rows."""
        self._refuse("fold in new rows; for a fresh user try recommend --history")

    def search_votes(self) -> SearchVotes:
        """What a search engine can score it by."""
        self._refuse("be put in a search engine")

    def _refuse(self, what: str) -> NoReturn:
        raise InputError(f"a model of the kind {self.kind} cannot {what}")

    def __repr__(self) -> str:
        shown = {"users": self.users.total, "items": self.items.total, **self.settings}
        texts = (
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in shown.items()
            if value is not None
        )
        return f"{type(self).__name__}({', '.join(texts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.group.size > 1:
            raise InputError(
                f"this model is spread over {self.group.size} ranks, and a pickle would hold only "
                "one rank's part; save it, and load it where it is needed"
            )
        return _restored, (type(self), HeldTables(self.state()))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return _restored(type(self), copy.deepcopy(HeldTables(self.state())), self.group)


def _restored(kind: Any, tables: HeldTables, group: Group | None = None) -> Any:
    tables.group = group or Group()
    return kind.restored(tables)
