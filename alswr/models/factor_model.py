"""What models of factors share. A score is the mean, plus both biases, plus the dot product."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import polars as pl

from alswr.data.conversions import from_lists
from alswr.data.sparse import SparseRows
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.options import Side
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates
from alswr.linalg.factors import Factors, score_pairs
from alswr.models.base import Model
from alswr.models.embeddings import Embeddings, factor_frames
from alswr.models.search_votes import ActionVotes, SearchVotes
from alswr.models.tables import State
from alswr.ranking.interactions import Interactions
from alswr.ranking.scorer import Queries, Scorer


class FactorScorer(Scorer):
    def __init__(self, model: FactorModel, users: Factors) -> None:
        self._threads, self._mean, self._users = model.group.threads, np.float32(model.mean), users
        self._items, self._candidates = model.all_item_factors(), model.candidates()

    def score(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return score_pairs(self._threads, self._users, self._items, rows, items) + self._mean

    def top_k(self, rows: slice, allowed: CandidateFilter) -> Lists:
        offsets = self._users.bias[rows] + self._mean
        return self._candidates.best(self._threads, self._users.unpadded[rows], allowed, offsets)


class FactorModel(Model):
    """A kind supplies `solved_for`, which gives new users their vectors."""

    scores_without_seen = True
    mean = 0.0
    has_bias = False

    def __init__(self, known: Interactions, users: Factors, items: Factors) -> None:
        super().__init__(known)
        self.user_side = Embeddings(self.users, users)
        self.item_side = Embeddings(self.items, items)
        self._whole_items: Factors | None = None
        self._candidates: Candidates | None = None

    @abstractmethod
    def solved_for(self, rows: SparseRows) -> Factors:
        """The vectors of users who have these items and values."""

    @property
    def user_factors(self) -> np.ndarray:
        """A read-only row for each of `user_ids`."""
        return _read_only(self.user_side.factors.unpadded)

    @property
    def item_factors(self) -> np.ndarray:
        """A read-only row for each of `item_ids`."""
        return _read_only(self.item_side.factors.unpadded)

    @property
    def user_biases(self) -> np.ndarray:
        return _read_only(self.user_side.factors.bias)

    @property
    def item_biases(self) -> np.ndarray:
        return _read_only(self.item_side.factors.bias)

    def state(self) -> State:
        attributes, tables = super().state()
        tables |= self.user_side.shards("users") | self.item_side.shards("items")
        return State(attributes, tables)

    def scorer(self, queries: Queries) -> Scorer:
        return FactorScorer(self, self.factors_of(queries))

    def factors_of(self, queries: Queries) -> Factors:
        """A row for each query."""
        if queries.history is not None:
            return self.solved_for(self.rows_of(queries))
        return queries.stored_factors(self.users, self.user_side.factors)

    def all_item_factors(self) -> Factors:
        if self._whole_items is None:
            self._whole_items = self.item_side.factors.gathered(self.group)
        return self._whole_items

    def candidates(self) -> Candidates:
        """All the items, packed for lists."""
        if self._candidates is None:
            items = self.all_item_factors()
            self._candidates = Candidates(items.unpadded, items.bias)
        return self._candidates

    def estimates(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table, rows = self.user_side.factors.fetch(self.group, self.users.partition, users)
        scores = score_pairs(self.group.threads, table, self.all_item_factors(), rows, items)
        return scores + np.float32(self.mean), (users >= 0) & (items >= 0)

    def vectors(self, of: Side) -> LabeledRows:
        side = self.user_side if of == "users" else self.item_side
        return LabeledRows(side.ids, side.factors.unpadded)

    def export_frames(self, of: Side | None) -> Iterator[pl.DataFrame]:
        return factor_frames(self.user_side, self.item_side, of, self.mean, has_bias=self.has_bias)

    def search_votes(self) -> SearchVotes:
        from alswr.models.cooccurrence.indicators import Action, ActionHistory
        from alswr.models.cooccurrence.options import CooccurOptions
        from alswr.models.cooccurrence.votes import vote_table_of
        from alswr.neighbors.dense import dense_neighbors

        usual = CooccurOptions()
        self.group.say(
            f"Indexing each item's {usual.top} nearest items; these lists differ from recommend's"
        )
        nearest = dense_neighbors(self.group, self.item_side.factors.unpadded, usual.top)
        indicators = from_lists(nearest, self.items.total)
        history = ActionHistory(self.items, self.seen)
        action = Action.primary(history, indicators.where(indicators.values > 0))
        votes = vote_table_of(self.items, action, usual.votes, usual.top)
        return SearchVotes({self.primary: ActionVotes(self.items, votes)}, usual.max_history)

    def _best_users(self, items: np.ndarray, allowed: CandidateFilter) -> Lists:
        asked, users = self.all_item_factors().take(items), self.user_side.factors
        offsets = asked.bias + np.float32(self.mean)
        candidates = Candidates(users.unpadded, users.bias)
        return candidates.best(self.group.threads, asked.unpadded, allowed, offsets)


def _read_only(array: np.ndarray) -> np.ndarray:
    """A change would not reach the packed copies that lists come from."""
    view = array.view()
    view.flags.writeable = False
    return view
