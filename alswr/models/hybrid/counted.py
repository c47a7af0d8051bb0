"""The terms that have nothing to fit: `trend`, and links from an item to itself."""

import math
from dataclasses import replace

import numpy as np

from alswr.data.cells import marked
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.judging import Judge, search_history
from alswr.models.hybrid.search import Axis, CoordinateSearch
from alswr.models.hybrid.terms import Term, TermSettings

_TREND = {"damping": -1.0, "momentum": 1.0}
_HOUR = 3600.0


def first_trend(activity: Activity) -> Term:
    """Collective. Recent popularity, with a half-life of a tenth of the data's time."""
    return Term(
        "trend", activity.primary, {**_TREND, "half_life": max(activity.span() / 10, _HOUR)}
    )


def tuned_trend(term: Term, activity: Activity, judge: Judge) -> Term:
    """Collective. With the half-life that finds the hidden rows best."""

    def gains(settings: TermSettings) -> np.ndarray:
        return replace(judge, counts=activity.item_counts(settings["half_life"])).gains(term)

    search = CoordinateSearch(activity.group, term.settings, gains)
    span = max(activity.span(), _HOUR)
    axis = Axis("half_life", 3, min(_HOUR, span / 100), 3 * span, is_factor=True)
    search.along([axis])
    search.along([axis], 0.5)
    return term.having(**search.settings)


def to_itself(
    part: str, action: str, same_items: np.ndarray, width: int, *, own_clock: bool
) -> Term:
    """Each of this rank's ids of the action scores the primary item that it is, if any."""
    rows = np.flatnonzero(same_items >= 0)
    settings = {"itself": True, "own_clock": own_clock, "half_life": math.inf, "order_power": 0.0}
    settings |= {"repeat_power": 1.0, "damping": -0.1}
    return Term(part, action, settings, marked(rows, same_items[rows], len(same_items), width))


def tuned_history(term: Term, activity: Activity, judge: Judge) -> Term:
    """Collective. With the decays that find the hidden rows best."""
    search = CoordinateSearch(
        activity.group, term.settings, lambda settings: judge.gains(term.having(**settings))
    )
    search_history(search, term.action, activity)
    search.along([Axis("damping", 0.15, -1, 1)])
    return term.having(**search.settings)
