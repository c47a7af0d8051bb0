"""Learned links from the ids of an action to primary items: `indicators` and `next`.

Each input keeps its likeliest items, and ridge regression fits those weights.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alswr.data.cells import values_at
from alswr.data.conversions import from_lists
from alswr.data.draws import uniform_draws
from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.data.sampling import sampled
from alswr.data.sparse import SparseRows
from alswr.kernels.product import Runs
from alswr.linalg.sparse_ridge import SparseRidge, Support
from alswr.models.hybrid.blending import MarginalGain
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.hiding import Hiding
from alswr.models.hybrid.judging import Judge, half_life_axis, search_history
from alswr.models.hybrid.search import Axis, CoordinateSearch
from alswr.models.hybrid.terms import Term, TermSettings
from alswr.models.hybrid.timelines import Recency, as_matrix
from alswr.neighbors.options import NeighborOptions
from alswr.neighbors.sparse import neighbors_among
from alswr.parallel.partition import offsets

_PASS_WORK = 1.6e9
"""The entries of a pass times the links of an input, within these limits:"""
_FEWEST_LINKS, _MOST_LINKS = 64, {"indicators": 300, "next": 128}
_MOST_CELLS = 9e6
_LONGEST_COUNTED = 500
_WORK_FOR_ALL_ITEMS, _WORK_FOR_ALL_USERS, _WORTH_SAMPLING = 3e7, 1.5e8, 0.7
_MOST_REFINED_WORK = 5e8
_NEARLY_ALL = 0.98
_LEAST_SHARE_OF_ITEMS, _LEAST_HIDDEN = 0.2, 6000
_NEXT_ROWS, _NEXT_WINDOW, _NEXT_QUERY_WINDOW = 1_500_000, 8, 40

_FIT = ("penalty", "least_penalty", "fit_half_life", "fit_length_power")
_PENALTIES = [
    Axis("penalty", 2.5, 0.01, 100, is_factor=True),
    Axis("least_penalty", 3, 0.1, 1e4, is_factor=True),
]
_SHAPES = [Axis("damping", 0.15, -1, 1), Axis("sharpness", 0.2, 1, 2)]


class Examples(NamedTuple):
    """The rows of a regression."""

    inputs: Runs
    targets: Runs


def first_guess(part: str, action: str, hiding: Hiding) -> Term:
    settings = {"penalty": 2.0, "least_penalty": 15.0, "damping": 0.1, "half_life": math.inf}
    settings |= {"order_power": 0.0, "repeat_power": 0.0, "own_clock": hiding.is_next}
    settings |= {"fit_half_life": math.inf, "fit_length_power": -0.25, "sharpness": 1.2}
    if part == "next":
        settings |= {"penalty": 0.5, "least_penalty": 100.0, "order_power": 1.0}
        settings |= {"window": _NEXT_QUERY_WINDOW, "own_clock": True, "repeat_power": 1.0}
    return Term(part, action, settings)


def tuned(term: Term, hiding: Hiding, judge: Judge) -> Term:
    """Collective. Fitted to the visible rows, with the settings that find the hidden ones best."""
    visible, group = hiding.visible, hiding.visible.group
    support = _support(term, visible)
    searched, sample, judge = _cheaper(term, support, visible, judge)
    fits = _Fits(term, searched, sample, judge.observe)
    search = CoordinateSearch(group, term.settings, lambda settings: judge.gains(fits.at(settings)))
    search_history(search, term.action, visible)
    search.along([*_SHAPES, *_PENALTIES])
    if term.action in visible.timed and visible.primary in visible.timed:
        fit_half_life = half_life_axis("fit_half_life", visible)
        search.along([fit_half_life])
    if term.part != "next":
        search.along([Axis("fit_length_power", 0.125, -0.5, 0)])
    search.along(_SHAPES, 0.5)
    best = fits.at(search.settings)
    if searched is support and sample is visible:
        return best
    return _Fits(best, support, visible, judge.observe).at(best.settings)


def is_worth_refining(term: Term, visible: Activity) -> bool:
    """Collective."""
    return "penalty" in term.settings and _work(term, visible) <= _MOST_REFINED_WORK


def refined(
    term: Term, visible: Activity, marginal: MarginalGain, observe: Callable[[], None]
) -> Term:
    """Collective. Links that suit a sum are less smooth than those that are best alone."""
    assert term.links is not None
    fits = _Fits(term, _support_of(term.links, term, visible), visible, observe, is_fitted=True)
    search = CoordinateSearch(
        visible.group, term.settings, lambda settings: marginal.gains(fits.at(settings))
    )
    search.onward(_PENALTIES[1], -1)
    search.onward(_SHAPES[1], 1)
    return fits.at(search.settings)


def _cheaper(
    term: Term, support: Support, visible: Activity, judge: Judge
) -> tuple[Support, Activity, Judge]:
    """Collective. Where a pass is dear, the search runs on a part of the problem.

    First come some of the items, whose regressions do not depend on the others. Then come some of
    the users, from whom penalties carry over as priors do.
    """
    group, work = visible.group, _work(term, visible)
    hidden = group.sum(len(judge.held_out.wanted.columns))
    share = max(_WORK_FOR_ALL_ITEMS / work, _LEAST_HIDDEN / hidden, _LEAST_SHARE_OF_ITEMS)
    if share < _WORTH_SAMPLING:
        group.detail(f"  Searching on {share:.0%} of the items")
        items = uniform_draws(visible.used_numbers(), 0, 3) < share
        kept = support.own.where(items[support.own.columns])
        support, work = _support_of(kept, term, visible), int(work * share)
        judge = replace(judge, held_out=judge.held_out.among(items))
    if (share := _WORK_FOR_ALL_USERS / work) < _WORTH_SAMPLING:
        group.detail(f"  Searching on {share:.0%} of the users")
        visible = visible.of_users(visible.user_draws(0, 2) < share)
    return support, visible, judge


def refitted(term: Term, activity: Activity, hiding: Hiding, observe: Callable[[], None]) -> Term:
    """Collective. With the same settings on all rows, starting from its weights if it has any.

    A few hidden rows of all ages hardly change which links are likeliest.
    """
    is_alike = hiding.visible.size() > _NEARLY_ALL * activity.size() and not hiding.is_cut
    if term.links is not None and is_alike:
        support = _support_of(term.links, term, activity)
    else:
        support = _support(term, activity)
    return _Fits(term, support, activity, observe).at(term.settings)


class _Fits:
    """Fits one term under changing settings, each from the weights of the fit before."""

    def __init__(
        self,
        term: Term,
        support: Support,
        activity: Activity,
        observe: Callable[[], None],
        *,
        is_fitted: bool = False,
    ) -> None:
        self._term, self._support, self._activity, self._observe = term, support, activity, observe
        self._fitted: dict[tuple[float, ...], np.ndarray] = {}
        self._problem: tuple[tuple[float, ...], SparseRidge] | None = None
        self._weights = None
        if term.links is not None and is_fitted:
            self._fitted[tuple(term.settings[name] for name in _FIT)] = term.links.values
        elif term.links is not None:
            self._weights = values_at(term.links, support.own)

    def at(self, settings: TermSettings) -> Term:
        key = tuple(settings[name] for name in _FIT)
        term = replace(self._term, settings=settings)
        if key not in self._fitted:
            if self._problem is None or self._problem[0] != key[2:]:
                self._problem = None  # frees its rows first
                self._problem = (
                    key[2:],
                    SparseRidge(self._support, *_examples(term, self._activity)),
                )
            ridge = self._problem[1]
            penalties = ridge.masses * np.float32(key[0]) + np.float32(key[1])
            self._fitted[key] = ridge.solve(penalties, self._weights, self._observe)
        # A search goes at most two steps from its best before it comes back to that.
        self._weights = self._fitted[key] = self._fitted.pop(key)
        self._fitted = dict(list(self._fitted.items())[-3:])
        return replace(term, links=replace(self._support.own, values=self._weights))


def _examples(term: Term, activity: Activity) -> Examples:
    """For `indicators` a row is a user, and for `next` an event with the ones before it."""
    threads, settings = activity.group.threads, term.settings
    own, primary = activity.timelines[term.action], activity.timelines[activity.primary]
    if term.part != "next":
        # Heavy users count for less.
        recency = Recency(
            half_life=settings["fit_half_life"], length_power=settings["fit_length_power"]
        )
        inputs = own.weighed(threads, recency)
        return Examples(inputs, inputs if own is primary else primary.weighed(threads, recency))
    counts = _next_counts(activity)
    users = np.repeat(np.arange(len(own)), counts)
    events = np.arange(len(users)) + np.repeat(own.events.stops - offsets(counts)[1:], counts)
    recency = Recency(0.7, settings["fit_half_life"], True, 1.0, _NEXT_WINDOW)
    places = np.arange(len(events) + 1)
    targets = Runs(places[:-1], places[1:], own.events.columns[events], np.ones(len(events), "f4"))
    return Examples(own.take(users, events).weighed(threads, recency), targets)


def _next_counts(activity: Activity) -> np.ndarray:
    """Collective. How many of each user's latest events serve as examples: all, or an equal cap."""
    counts = np.maximum(activity.timelines[activity.primary].counts - 1, 0)
    most = max(_NEXT_ROWS, activity.size() // 16)
    cap = max(activity.group.gather_all(int(counts.max(initial=0))))
    while cap > 1 and activity.group.sum(int(np.minimum(counts, cap).sum())) > most:
        cap = cap * 3 // 4
    return np.minimum(counts, cap)


def _entries(term: Term, activity: Activity) -> int:
    if term.part != "next":
        return activity.size(term.action)
    return _NEXT_WINDOW * activity.group.sum(int(_next_counts(activity).sum()))


def _work(term: Term, activity: Activity) -> int:
    return max(_entries(term, activity), 1) * _link_count(term, activity)


def _link_count(term: Term, activity: Activity) -> int:
    work = _PASS_WORK / (3 if term.part == "next" else 1) / max(_entries(term, activity), 1)
    count = min(work, _MOST_CELLS / activity.id_count(term.action), _MOST_LINKS[term.part])
    return int(max(count, _FEWEST_LINKS))


def _support_of(cells: SparseRows, term: Term, activity: Activity) -> Support:
    return Support(activity.group, cells, activity.timelines[term.action].events)


def _support(term: Term, activity: Activity) -> Support:
    """Collective. Each input's other items with the highest cosine."""
    group, ids, items = activity.group, activity.ids[term.action], activity.items
    inputs, targets = _examples(term, activity)
    rows = group.partition(len(inputs.starts))

    def columns(own: Runs, of: Ids) -> SparseRows:
        whole = as_matrix(group, own, of.total)
        counted = sampled(group.threads, whole, rows.start, _LONGEST_COUNTED, 0)
        # In halves, which the product multiplies fastest, and sums exactly.
        counted.values[:] = np.ceil(counted.values * 16).clip(1, 127) / 2
        return transpose(group, counted, rows, of.partition)

    options = NeighborOptions(top=_link_count(term, activity))
    group.detail(f"  Each id gets links to {options.top} items")
    by_input = columns(inputs, ids)
    by_target = by_input if inputs is targets else columns(targets, items)
    own = ids.partition.own_numbers() if ids is items else None
    # With lists this long, scoring each pair twice is quicker than filling two lists at once.
    lists = neighbors_among(group, by_input, by_target, options, own)
    return _support_of(from_lists(lists, items.total), term, activity)
