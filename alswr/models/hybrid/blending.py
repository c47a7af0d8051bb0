"""Chooses the terms' weights and scales, and drops the terms that do not help.

All are moved together up the slope of a smoothed NDCG, since one at a time stalls on its ridges.
"""

import math
from collections.abc import Sequence

import numpy as np

from alswr.kernels.topk import Lists
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.judging import Judge, history_axes
from alswr.models.hybrid.scoring import length_scales
from alswr.models.hybrid.search import (
    Axis,
    CoordinateSearch,
    exact_sum,
    gradient_ascent,
    is_clearly_better,
)
from alswr.models.hybrid.shortlists import Scaled, Shortlists
from alswr.models.hybrid.terms import Term, TermSettings
from alswr.models.hybrid.timelines import Recency, compacted
from alswr.parallel.group import Group

_AXES = [
    Axis("weight", 2, 1e-12, 1e12, is_factor=True),
    Axis("damping", 0.1, -2, 1),
    Axis("momentum", 0.3, 0, 2),
    Axis("rarity", 0.7, -4, 4),
    Axis("length_power", 0.25, -1.5, 1),
]
_UNITS = np.array([math.log(axis.step) if axis.is_factor else axis.step for axis in _AXES])
_SCALING = {axis.name: float(axis.is_factor) for axis in _AXES}


class Blend:
    """A sum of terms over shortlists. Creating it and every method are collective."""

    def __init__(
        self,
        judge: Judge,
        shortlists: Shortlists,
        activity: Activity,
        offered: Sequence[Term],
        base: np.ndarray | None = None,
    ) -> None:
        """`base` has the candidates' scores by other terms, which stay as they are."""
        self._judge, self._lists, self._activity = judge, shortlists, activity
        self._group, self._has_base = activity.group, base is not None
        self._base = np.zeros(len(shortlists.pairs[0]), np.float32) if base is None else base
        self._terms = [_BlendedTerm(judge, shortlists, term) for term in offered]
        features = [judge.counts.features[axis.name] for axis in _AXES[1:-1]]
        self._features = np.column_stack([np.ones_like(features[0]), *features]).astype("f4")
        for number, term in enumerate(self._terms):
            self._start(term, self._terms[:number])
        self._ascend(self._terms)

    def gains(self) -> np.ndarray:
        """The NDCG of each of the held-out queries."""
        gains = np.zeros(self._judge.held_out.size)
        gains[self._lists.queries] = self._gains(self._terms)
        return gains

    def chosen(self, *, may_drop: bool) -> list[Term]:
        """The offered terms with their weights, which are 0 for those that do not help."""
        used = list(self._terms)
        for term in used:
            self._search_history(term)
        for term in used[::-1] if may_drop else ():
            others = [own for own in used if own is not term]
            if others or self._has_base:
                gains = self._gains(used), self._gains(others)
                used = used if is_clearly_better(self._group, *gains) else others
        self._ascend(used)
        return [
            own.finished() if own in used else own.term.having(weight=0.0) for own in self._terms
        ]

    def _sum(self, terms: Sequence[_BlendedTerm]) -> np.ndarray:
        return self._lists.summed(self._base, [own.scaled(own.settings) for own in terms])

    def _gains(self, terms: Sequence[_BlendedTerm]) -> np.ndarray:
        return self._lists.gains(self._sum(terms))

    def _gains_beside(
        self, rest: np.ndarray, term: _BlendedTerm, settings: TermSettings
    ) -> np.ndarray:
        return self._lists.gains(self._lists.summed(rest, [term.scaled(settings)]))

    def _start(self, term: _BlendedTerm, used: list[_BlendedTerm]) -> None:
        """At the best of a wide range of weights."""
        if not (used or self._has_base):
            return
        rest = self._sum(used)
        own = self._lists.summed(np.zeros_like(rest), [term.scaled(term.settings)])
        sizes = [mean_logarithm(self._group, self._lists.ranges(side)) for side in (rest, own)]
        even = term.settings["weight"] * math.exp(sizes[0] - sizes[1])
        term.settings = max(
            (term.settings | {"weight": even * 2.0**power} for power in range(-4, 5)),
            key=lambda own: exact_sum(self._group, self._gains_beside(rest, term, own)),
        )

    def _ascend(self, used: list[_BlendedTerm]) -> None:
        starts, before = [term.settings for term in used], self._gains(used)

        def move(steps: np.ndarray) -> None:
            for term, start, own in zip(used, starts, steps.tolist(), strict=True):
                term.settings = start | {
                    axis.name: axis.moved(start[axis.name], step)
                    for axis, step in zip(_AXES, own, strict=True)
                }

        def slopes(steps: np.ndarray) -> np.ndarray:
            self._judge.observe()
            move(steps)
            scaled = [term.scaled(term.settings) for term in used]
            by_query = self._lists.slopes(
                self._lists.summed(self._base, scaled), scaled, self._features
            )
            lengths = np.stack([term.log_lengths() for term in used])[..., None]
            by_query = np.concatenate([by_query, by_query[..., :1] * lengths], axis=2)
            return exact_sum(self._group, by_query, axis=1) * _UNITS

        if used:
            move(gradient_ascent(slopes, still := np.zeros((len(used), len(_AXES)))))
            if not is_clearly_better(self._group, self._gains(used), before, errors=0):
                move(still)

    def _search_history(self, term: _BlendedTerm) -> None:
        if term.term.links is None:
            return
        self._judge.observe()
        rest = self._sum([own for own in self._terms if own is not term])
        search = CoordinateSearch(
            self._group, term.settings, lambda own: self._gains_beside(rest, term, own)
        )
        search.along(history_axes(term.term.action, self._activity))
        term.settings = search.settings


class MarginalGain:
    """Judges versions of one term by what they add to a rival. It is collective."""

    def __init__(
        self, judge: Judge, activity: Activity, lists: Lists, rival: tuple[Term, Lists] | None
    ) -> None:
        """`lists` are those of one version alone, and `rival` has its own."""
        self._judge, self._activity = judge, activity
        self._lists = Shortlists(judge.held_out, [lists] if rival is None else [lists, rival[1]])
        self._base = None if rival is None else judge.scorer(rival[0]).score(*self._lists.pairs)

    def gains(self, term: Term) -> np.ndarray:
        return Blend(self._judge, self._lists, self._activity, [term], self._base).gains()


class _BlendedTerm:
    """A term in a blend. Its weight is that for a typical history, so that the other settings can
    change without changing its size."""

    def __init__(self, judge: Judge, shortlists: Shortlists, term: Term) -> None:
        self._judge, self._lists = judge, shortlists
        self.term, self.settings = term, _SCALING | term.settings
        self._scored: dict[Recency, tuple[np.ndarray, np.ndarray, float]] = {}

    def scaled(self, settings: TermSettings) -> Scaled:
        scores, lengths, _ = self._plain(settings)
        by_query = length_scales(lengths, settings) * np.float32(self._weight(settings))
        return Scaled(scores, by_query, self._judge.counts.scales(settings))

    def log_lengths(self) -> np.ndarray:
        """Of each query's history, less the typical one."""
        _, lengths, typical = self._plain(self.settings)
        return np.log(np.where(lengths > 0, lengths, 1.0)) - typical

    def finished(self) -> Term:
        return self.term.having(**self.settings | {"weight": self._weight(self.settings)})

    def _weight(self, settings: TermSettings) -> float:
        power = settings["length_power"] + (0.5 if self.term.links is not None else 0)
        return settings["weight"] * math.exp(-power * self._plain(settings)[2])

    def _plain(self, settings: TermSettings) -> tuple[np.ndarray, np.ndarray, float]:
        """The scores before any scaling, the histories' lengths, and their mean logarithm."""
        term, held_out = self.term.having(**settings | _SCALING), self._judge.held_out
        if term.recency not in self._scored:
            own = held_out.timelines[term.action].take(self._lists.queries)
            lengths: np.ndarray = own.counts
            if term.links is not None:
                weighed = compacted(own.weighed(held_out.group.threads, term.recency), own.width)
                lengths = np.bincount(weighed.entry_rows(), weighed.values, len(own))
            elif term.item_factors is None:  # the trend is the same for everybody
                lengths = np.ones(len(own))
            scores = self._judge.scorer(term).score(*self._lists.pairs)
            self._scored[term.recency] = scores, lengths, mean_logarithm(held_out.group, lengths)
        return self._scored[term.recency]


def mean_logarithm(group: Group, values: np.ndarray) -> float:
    """Collective. Of the positive values."""
    logarithms = np.log(values[values > 0].astype(np.float64))
    return exact_sum(group, logarithms) / max(group.sum(len(logarithms)), 1)
