"""Chooses the terms' weights, and drops the terms that do not help.

Each query's candidates are the best items of every term alone. With each term's scores for them at
hand, one blend's NDCG takes milliseconds, so the metric itself is climbed.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alswr.data.cells import holds, marked
from alswr.kernels import hybrid
from alswr.linalg.postings import runs
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.hiding import JUDGED_TOP
from alswr.models.hybrid.judging import Judge, history_axes
from alswr.models.hybrid.scoring import length_scales
from alswr.models.hybrid.search import Axis, Walk, exact_sum, is_clearly_better
from alswr.models.hybrid.terms import Term, TermSettings
from alswr.models.hybrid.timelines import Recency, compacted
from alswr.parallel.group import Group
from alswr.parallel.partition import spans_by_work

_CANDIDATES = 3 * JUDGED_TOP
_WEIGHT = Axis("weight", 1.6, 1e-12, 1e12, is_factor=True)
_POWERS = [
    Axis("damping", 0.1, -2, 1),
    Axis("rarity", 0.5, -4, 4),
    Axis("length_power", 0.25, -1.5, 1),
]
_MOMENTUM = Axis("momentum", 0.25, 0, 2)
_DISCOUNTS = np.append(1 / np.log2(np.arange(JUDGED_TOP) + 2), 0)
_SCALING = {"weight": 1.0, "damping": 0.0, "momentum": 0.0, "rarity": 0.0, "length_power": 0.0}
_TASK_CELLS = 1 << 17


class Beside:
    """Terms that stay as they are while others are weighed. Creating it is collective."""

    def __init__(self, judge: Judge, kept: list[Term]) -> None:
        self.judge, self.scorer = judge, judge.scorer(*kept) if kept else None
        self.found = [judge.trial.lists(self.scorer, _CANDIDATES).entries()] if self.scorer else []


class Blend:
    """A sum of terms over a trial's candidates. Creating it and every method are collective."""

    def __init__(self, beside: Beside, activity: Activity, offered: list[Term]) -> None:
        self._judge, self._activity, self._group = beside.judge, activity, activity.group
        trial, kept = self._judge.trial, beside.scorer
        found = [trial.lists(self._judge.scorer(term), _CANDIDATES).entries() for term in offered]
        found += beside.found
        pairs = (
            np.concatenate([own.rows for own in found]),
            np.concatenate([own.ids for own in found]),
        )
        cells = marked(*pairs, trial.size, trial.wanted.width)
        is_hit = holds(trial.wanted, cells.entry_rows(), cells.columns)
        hits = replace(
            cells,
            columns=(np.arange(len(is_hit)) - np.repeat(cells.starts[:-1], cells.counts)).astype(
                np.int32
            ),
        ).where(is_hit)
        # A query with no hit among its candidates gains nothing under any blend.
        self._rows = np.flatnonzero(hits.counts)
        self._cells, self._hits = cells.take(self._rows), hits.take(self._rows)
        self._pairs = self._rows[self._cells.entry_rows()], self._cells.columns
        self._ideal = _DISCOUNTS.cumsum()[
            np.minimum(trial.wanted.counts[self._rows], JUDGED_TOP) - 1
        ]
        self._base = kept.score(*self._pairs) if kept else np.zeros(len(self._pairs[0]), "f4")
        self._has_base, self._terms = bool(kept), [_Scaled(self, term) for term in offered]

    def chosen(self, *, may_drop: bool) -> list[Term]:
        """The offered terms with their weights, which are 0 for those that do not help."""
        self._add_all()
        used = list(self._terms)
        for size in (1.0, 0.5):
            self._improve(used, size, used, histories=size == 1)
        for term in used[::-1] if may_drop else ():
            others = [own for own in used if own is not term]
            if (others or self._has_base) and not self._helps(term, others):
                used.remove(term)
        if len(used) < len(self._terms):
            self._improve(used, 0.5, used)
        return [
            own.finished() if own in used else own.term.having(weight=0.0) for own in self._terms
        ]

    def best_gains(self) -> np.ndarray:
        """The NDCG of each of the trial's queries, once the offered terms are roughly weighed."""
        self._add_all()
        *others, last = self._terms
        gains = np.zeros(self._judge.trial.size)
        gains[self._rows] = self.gains(last, last.settings, self._sum(others))[0]
        return gains

    def scores_of(self, term: Term) -> tuple[np.ndarray, np.ndarray]:
        """The term's scores before any scaling, and the length of each query's history."""
        plain, own = (
            term.having(**_SCALING),
            self._judge.trial.timelines[term.action].take(self._rows),
        )
        lengths: np.ndarray = own.counts
        if term.links is not None:
            weighed = compacted(own.weighed(self._group.threads, plain.recency), own.width)
            lengths = np.bincount(weighed.entry_rows(), weighed.values, len(own))
        return self._judge.scorer(plain).score(*self._pairs), lengths

    def gains(
        self, term: "_Scaled", settings: TermSettings, rest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's NDCG and each candidate's score, with the term added to the rest."""
        scores, by_row = term.scaled(settings)
        by_item, cells = self._judge.counts.scales(settings), replace(self._cells, values=scores)
        totals, gains = np.empty_like(rest), np.empty(len(cells))

        def run(span: tuple[int, int]) -> None:
            rows = slice(*span)
            operands = runs(cells, rows), rest, by_row[rows], by_item, runs(self._hits, rows)
            hybrid.blend_gains(*operands, _DISCOUNTS, totals, gains[rows])

        self._group.threads.map(run, spans_by_work(cells.starts, _TASK_CELLS))
        return gains / self._ideal, totals

    def _sum(self, terms: Sequence["_Scaled"]) -> np.ndarray:
        total = self._base
        for term in terms:
            total = self.gains(term, term.settings, total)[1]
        return total

    def _add_all(self) -> None:
        for number, term in enumerate(self._terms):
            self._add(term, self._terms[:number])
            self._improve(self._terms[: number + 1], 1.0, [term])

    def _add(self, term: "_Scaled", used: list["_Scaled"]) -> None:
        """Start the term at the best of a wide range of weights."""
        if not (used or self._has_base):
            return
        rest = self._sum(used)
        own = self.gains(term, term.settings | {"weight": 1.0}, np.zeros_like(rest))[1]
        even = self._size(rest) / self._size(own)
        means = {
            weight: self._judge.trial.mean(
                self.gains(term, term.settings | {"weight": weight}, rest)[0]
            )
            for weight in (even * 2.0 ** np.arange(-5, 6)).tolist()
        }
        term.settings |= {"weight": max(means, key=means.__getitem__)}

    def _size(self, scores: np.ndarray) -> float:
        """The geometric mean over the queries of the candidates' range."""
        starts = self._cells.starts[:-1]
        ranges = (
            np.maximum.reduceat(scores, starts) - np.minimum.reduceat(scores, starts)
            if len(starts)
            else scores
        )
        return math.exp(mean_logarithm(self._group, ranges))

    def _improve(
        self,
        used: list["_Scaled"],
        size: float,
        terms: Sequence["_Scaled"],
        *,
        histories: bool = False,
    ) -> None:
        counts = self._judge.counts
        for term in terms:
            self._judge.observe()
            rest = self._sum([own for own in used if own is not term])
            walk = Walk(self._group, term.settings, lambda own: self.gains(term, own, rest)[0])  # noqa: B023
            is_trend = term.term.part == "trend"
            axes = [_WEIGHT, *_POWERS[: 1 if is_trend else 3]] + [_MOMENTUM] * (
                counts.recent is not counts.users
            )
            if histories and term.term.links is not None:
                axes += history_axes(term.term.action, self._activity)
            walk.along([*axes, _WEIGHT], size)
            term.settings = walk.settings

    def _helps(self, term: "_Scaled", others: list["_Scaled"]) -> bool:
        rest = self._sum(others)
        with_it, without = (
            self.gains(term, term.settings | own, rest)[0] for own in ({}, {"weight": 0.0})
        )
        return is_clearly_better(self._group, with_it, without, errors=1.0)


class _Scaled:
    """A term in a blend. Its weight is that for a typical history, so that the other settings can
    change without changing its size."""

    def __init__(self, blend: Blend, term: Term) -> None:
        self._blend, self.term, self.settings = blend, term, _SCALING | term.settings
        self._scored: dict[Recency, tuple[np.ndarray, np.ndarray, float]] = {}

    def scaled(self, settings: TermSettings) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's plain score, and each query's scale."""
        scores, lengths, _ = self._scores(settings)
        return scores, length_scales(lengths, settings) * np.float32(self._weight(settings))

    def finished(self) -> Term:
        return self.term.having(**self.settings | {"weight": self._weight(self.settings)})

    def _weight(self, settings: TermSettings) -> float:
        power = settings["length_power"] + (0.5 if self.term.links is not None else 0)
        return settings["weight"] * math.exp(-power * self._scores(settings)[2])

    def _scores(self, settings: TermSettings) -> tuple[np.ndarray, np.ndarray, float]:
        key = Recency.of(settings | _SCALING)
        if key not in self._scored:
            scores, lengths = self._blend.scores_of(self.term.having(**settings))
            self._scored[key] = scores, lengths, mean_logarithm(self._blend._group, lengths)
        return self._scored[key]


def mean_logarithm(group: Group, values: np.ndarray) -> float:
    """Collective. Of the positive values."""
    logarithms = np.log(values[values > 0].astype(np.float64))
    return exact_sum(group, logarithms) / max(group.sum(len(logarithms)), 1)
