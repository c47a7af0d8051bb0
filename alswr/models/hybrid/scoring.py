"""The exact top of a sum of terms.

All links are stacked into one sparse table, and the factors and the trend make one dense product.
The dense top comes first. Its last score bounds the rest, so few other items need a dot product.
"""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels import hybrid
from alswr.kernels.product import Runs
from alswr.kernels.shape import aligned_zeros, padded
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates, row_norms
from alswr.linalg.factors import Factors
from alswr.linalg.postings import as_postings, runs
from alswr.models.als.new_users import FoldIn
from alswr.models.hybrid.terms import ItemCounts, Term
from alswr.models.hybrid.timelines import Recency, Timelines, as_matrix, room_for
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans, spans_by_work
from alswr.parallel.threads import Threads
from alswr.ranking.scorer import Scorer

_TASK_EVENTS, _CACHED_LINKS = 1 << 14, 1 << 17
_SEEDS_PER_PLACE, _MORE_SEEDS = 2, 12


class SumTables:
    """Some terms' tables for all items, on every rank. Creating it is collective."""

    def __init__(self, group: Group, terms: Sequence[Term], counts: ItemCounts) -> None:
        self.group, self.items = group, len(counts.users)
        self.linked = [term for term in terms if term.links is not None]
        self.factored = next((term for term in terms if term.item_factors is not None), None)
        self.biases, self.vectors = np.zeros(self.items, np.float32), aligned_zeros(self.items, 0)
        self.has_dense = len(self.linked) < len(terms)
        content = next((term for term in terms if term.part == "content"), None)
        self.is_cold = (counts.users == 0) & (content is not None)
        tables = []
        for term in (own for own in terms if own is not content):
            scales = counts.scales(term.settings) * np.float32(term.weight)
            if term.links is not None:
                tables.append(
                    scaled(
                        group.threads, term.links, term.settings.get("sharpness", 1), scales
                    ).gathered(group)
                )
            elif term.item_factors is not None:
                items = term.item_factors.gathered(group)
                self.fold_in = FoldIn(term.objective, items, group.threads, is_cold=self.is_cold)
                if content is not None:
                    scales[self.is_cold] = content.weight
                self.factor_scales = scales
                self.vectors = self.fold_in.items.vectors * scales[:, None]
            else:
                self.biases += scales
        self.firsts = offsets([len(own) for own in tables]).tolist()
        self.table = stacked(tables, self.items)
        self.links = as_postings(self.table)

    @functools.cached_property
    def candidates(self) -> Candidates:
        vectors = self.vectors if self.vectors.size else np.zeros((self.items, 1), np.float32)
        return Candidates(vectors, self.biases)

    @functools.cached_property
    def rounding(self) -> tuple[float, float]:
        """How far two sums of a dense score may differ: for any query, and for each of its norm."""
        return 1e-5 * float(self.biases.max()), 1e-4 * float(row_norms(self.vectors).max())

    def links_of(self, number: int) -> SparseRows:
        """The scaled links of one of the `linked` terms, from all ids of its action."""
        return self.table.block(*self.firsts[number : number + 2])

    def solved_for(self, timelines: Mapping[str, Timelines]) -> Factors:
        """The users' vectors for the term of factors."""
        assert self.factored is not None
        return self.fold_in.solve(
            confidences(self.group, timelines[self.factored.action], self.factored)
        )

    def scorer(self, timelines: Mapping[str, Timelines], users: Factors | None = None) -> SumScorer:
        """For each action's rows of events. `users` are their vectors, if those are at hand."""
        if self.factored is None:
            return SumScorer(self, timelines, None)
        return SumScorer(self, timelines, self.solved_for(timelines) if users is None else users)


@dataclass(frozen=True)
class SumScorer(Scorer):
    tables: SumTables
    timelines: Mapping[str, Timelines]
    users: Factors | None

    def top_k(self, rows: slice, allowed: CandidateFilter) -> Lists:
        """Where only links score, an item needs a positive sum to be listed."""
        tables, threads = self.tables, self.tables.group.threads
        least = -np.inf if tables.has_dense else float(np.finfo(np.float32).tiny)
        if allowed.only is not None:
            ids, scores = super().top_k(rows, allowed).best_first()
            return Lists.of(np.where(scores >= least, ids, -1), scores)
        dense = self.dense(rows)
        if tables.has_dense:
            each = _SEEDS_PER_PLACE if tables.linked else 1
            count = min(each * allowed.top + _MORE_SEEDS, tables.items)
            queries = dense.queries if dense.queries.size else np.zeros((len(dense.queries), 1))
            seeds, scores = tables.candidates.best(
                threads, queries, replace(allowed, top=count)
            ).best_first()
            slack = tables.rounding[0] + tables.rounding[1] * row_norms(queries)
            dense = dense._replace(seeds=seeds, ceilings=scores[:, -1] + slack)
        lists = Lists.empty(rows.stop - rows.start, allowed.top)
        mask = np.zeros(0, bool) if allowed.allowed is None else np.array(allowed.allowed)

        def choose(own: slice, inputs: Runs, scores: np.ndarray) -> None:
            operands = inputs, tables.links, _dense_rows(dense, own), runs(allowed.left_out, own)
            hybrid.best_summed(*operands, mask, least, scores, lists.heaps[own])

        self._each_task(rows, choose)
        return lists

    def score(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros(0, np.float32)
        order, span = np.argsort(rows, kind="stable"), slice(int(rows.min()), int(rows.max()) + 1)
        starts = offsets(np.bincount(rows - span.start))
        scores = np.empty(len(rows), np.float32)
        wanted = SparseRows(starts, items[order].astype(np.int32), scores.copy(), self.tables.items)
        dense = self.dense(span)

        def fill(own: slice, inputs: Runs, sums: np.ndarray) -> None:
            hybrid.score_summed(
                inputs, self.tables.links, _dense_rows(dense, own), runs(wanted, own), sums
            )

        self._each_task(span, fill)
        scores[order] = wanted.values
        return scores

    def dense(self, rows: slice) -> hybrid.Dense:
        """With no seeds, which serves where there is no dense term."""
        tables, count = self.tables, rows.stop - rows.start
        queries = np.zeros((count, 0), np.float32)
        if self.users is not None and (term := tables.factored) is not None:
            lengths = self.timelines[term.action].take(rows).counts
            queries = self.users.vectors[rows] * length_scales(lengths, term.settings)[:, None]
        seeds = np.zeros((count, 0), np.int32)
        return hybrid.Dense(queries, tables.vectors, tables.biases, seeds, np.zeros(count))

    def _each_task(self, rows: slice, function: Callable[[slice, Runs, np.ndarray], None]) -> None:
        """Calls it with some of the rows, counted from their first, their inputs, and scratch."""
        tables, scratch = self.tables, threading.local()
        linked = [(self.timelines[term.action].take(rows), term.recency) for term in tables.linked]
        nothing = Timelines.of(SparseRows.empty(rows.stop - rows.start, 0)), Recency()

        def run(span: tuple[int, int]) -> None:
            if not hasattr(scratch, "sums"):
                scratch.sums = aligned_zeros(padded(tables.items, hybrid.SWEEP))
            weighted = [(own.take(slice(*span)), recency) for own, recency in linked or [nothing]]
            inputs = room_for(weighted)
            for (own, recency), first in zip(weighted, tables.firsts, strict=False):
                own.append_to(inputs, recency, first)
            function(slice(*span), inputs, scratch.sums)

        work = sum(np.minimum(own.counts, recency.window) for own, recency in [*linked, nothing])
        tables.group.threads.map(run, spans_by_work(offsets(work + 16), _TASK_EVENTS))


def confidences(group: Group, timelines: Timelines, term: Term) -> SparseRows:
    """The matrix that the term of factors is fitted to. The length of a row scales its vector."""
    recency = replace(term.recency, length_power=0)
    return as_matrix(group, timelines.weighed(group.threads, recency), timelines.width)


def length_scales(lengths: np.ndarray, settings: Mapping[str, Any]) -> np.ndarray:
    return (np.where(lengths > 0, lengths, 1.0) ** settings.get("length_power", 0)).astype(
        np.float32
    )


def scaled(
    threads: Threads, links: SparseRows, sharpness: float, by_item: np.ndarray
) -> SparseRows:
    """A power above 1 shrinks the weak links, which are mostly noise, as a lasso would."""
    values = np.empty_like(links.values)

    def scale(span: tuple[int, int]) -> None:
        own, out = links.values[slice(*span)], values[slice(*span)]
        np.multiply(own, by_item.take(links.columns[slice(*span)]), out=out)
        if sharpness != 1:
            out *= np.abs(own) ** np.float32(sharpness - 1)

    threads.map(scale, spans(len(values), _CACHED_LINKS))
    return replace(links, values=values)


def stacked(tables: Sequence[SparseRows], width: int) -> SparseRows:
    if len(tables) == 1:
        return tables[0]
    parts = [(own.counts, own.columns, own.values) for own in (SparseRows.empty(0, width), *tables)]
    counts, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return SparseRows(offsets(counts), columns, values, width)


def _dense_rows(dense: hybrid.Dense, rows: slice) -> hybrid.Dense:
    return dense._replace(
        queries=dense.queries[rows], seeds=dense.seeds[rows], ceilings=dense.ceilings[rows]
    )
