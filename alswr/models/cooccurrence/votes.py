"""Scores items for a history: Σ w·(AᵀB)h over the actions, with AᵀB cut down to its indicators."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alswr.data.cells import cell_keys, marked
from alswr.data.conversions import from_lists, from_scipy, to_lists, to_scipy
from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.kernels import votes as kernels
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.postings import as_postings, new_counters, runs
from alswr.models.cooccurrence.indicators import Action
from alswr.models.cooccurrence.options import Votes
from alswr.parallel.partition import offsets, spans_by_work
from alswr.parallel.threads import Threads
from alswr.ranking.scorer import Scorer

_TASK_ENTRIES = 1 << 14


def vote_table_of(items: Ids, action: Action, votes: Votes, top: int) -> SparseRows:
    """Collective. For this rank's ids of the action, the items they vote for, and how strongly."""
    if votes != "shared":
        return action.indicated
    listing = transpose(
        items.group, action.indicators, items.partition, action.events.ids.partition
    )
    both = from_scipy(to_scipy(listing) + to_scipy(action.indicated))
    # A bestseller is in every item's list. Uncut, each history with it would vote for them all.
    both = from_lists(to_lists(both, min(2 * top, int(both.counts.max(initial=0)))), items.total)
    rows = both.entry_rows()
    shares = both.values / np.bincount(rows, abs(both.values), len(both))[rows]
    same = np.flatnonzero(action.same_items >= 0)
    own = marked(same, action.same_items[same], len(both), items.total)
    return from_scipy(to_scipy(replace(both, values=shares.astype(np.float32))) + to_scipy(own))


def as_voters(history: SparseRows, votes: Votes, weight: float) -> SparseRows:
    """A mean takes the ratings. Otherwise every event but a dislike has the action's weight."""
    if votes == "mean":
        return history
    liked = history if (history.values > 0).all() else history.where(history.values > 0)
    return replace(liked, values=np.full_like(liked.values, weight))


def rows_used_by(ids: Ids, history: SparseRows, table: SparseRows) -> tuple[SparseRows, SparseRows]:
    """Collective. The rows of a sharded table that the history names, and it renumbered to them."""
    if ids.group.size == 1 and len(history.columns) >= ids.total:
        return history, table
    if len(history.columns) < ids.total // 16:
        used, columns = np.unique(history.columns, return_inverse=True)
    else:
        is_used = np.zeros(ids.total, bool)
        is_used[history.columns] = True
        used, columns = np.flatnonzero(is_used), (is_used.cumsum(dtype="i4") - 1)[history.columns]
    renumbered = replace(history, columns=columns.astype(np.int32, copy=False), width=len(used))
    return renumbered, fetch_rows(ids.group, ids.partition, table, used)


@dataclass(frozen=True)
class VoteScorer(Scorer):
    """Some histories, and the votes that their entries cast."""

    threads: Threads
    histories: SparseRows
    vote_table: kernels.VoteTable

    @classmethod
    def of(
        cls, threads: Threads, actions: Sequence[tuple[SparseRows, SparseRows]], mean: bool
    ) -> VoteScorer:
        """From each action's `rows_used_by`."""
        histories, vote_table = actions[0]
        if len(actions) > 1:
            from scipy.sparse import hstack, vstack

            histories = from_scipy(hstack([to_scipy(own) for own, _ in actions], "csr"))
            vote_table = from_scipy(vstack([to_scipy(own) for _, own in actions], "csr"))
        return cls(
            threads, histories, kernels.VoteTable(as_postings(vote_table), vote_table.width, mean)
        )

    def top_k(self, rows: slice, allowed: CandidateFilter) -> Lists:
        """Only positive scores are listed."""
        voting = replace(self, histories=self.histories.block(rows.start, rows.stop))
        if allowed.only is not None:
            scored = voting._scored(allowed.permitted())
            return to_lists(scored.where(scored.values > 0), allowed.top)
        lists = Lists.empty(len(voting.histories), allowed.top)
        mask = np.zeros(0, bool) if allowed.allowed is None else np.array(allowed.allowed)

        def choose(rows: slice, tally: kernels.Tally) -> None:
            histories, left_out = runs(voting.histories, rows), runs(allowed.left_out, rows)
            kernels.best_voted(histories, left_out, mask, self.vote_table, tally, lists.heaps[rows])

        voting._each_task(choose)
        return lists

    def score(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """An item with no votes scores 0, and a mean of fewer than two votes is NaN."""
        wanted = marked(rows, items, len(self.histories), self.vote_table.items)
        _, places = np.unique(cell_keys(rows, items), return_inverse=True)
        return self._scored(wanted).values[places]

    def _scored(self, wanted: SparseRows) -> SparseRows:
        """The wanted entries with their scores."""
        scored = replace(wanted, values=np.empty(len(wanted.columns), np.float32))
        self._each_task(
            lambda rows, tally: kernels.score_wanted(
                runs(self.histories, rows), runs(scored, rows), self.vote_table, tally
            )
        )
        return scored

    def _each_task(self, function: Callable[[slice, kernels.Tally], None]) -> None:
        scratch, items = threading.local(), self.vote_table.items

        def run(span: tuple[int, int]) -> None:
            if not hasattr(scratch, "tally"):
                size = items if self.vote_table.mean else 0
                counters = new_counters(items, np.float64)
                scratch.tally = kernels.Tally(counters, np.zeros(size), np.zeros(size, np.int32))
            function(slice(*span), scratch.tally)

        self.threads.map(run, spans_by_work(offsets(self.histories.counts + 1), _TASK_ENTRIES))
