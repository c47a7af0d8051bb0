"""Scores one term alone on the hidden rows, and the searches that all terms share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alswr.kernels.topk import Lists
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.hiding import JUDGED_TOP, HeldOut
from alswr.models.hybrid.scoring import SumTables
from alswr.models.hybrid.search import Axis, CoordinateSearch
from alswr.models.hybrid.shortlists import SHORTLISTED
from alswr.models.hybrid.terms import ItemCounts, Term
from alswr.ranking.scorer import Scorer

_SHORTEST_HALF_LIFE = 60.0


@dataclass(frozen=True)
class Judge:
    held_out: HeldOut
    counts: ItemCounts
    observe: Callable[[], None]
    """Collective. Called between the steps of long work, so that a signal can end it."""

    def scorer(self, *terms: Term) -> Scorer:
        """Collective. The terms' sum for the held-out queries, with their users' fitted vectors."""
        tables, held_out = SumTables(self.held_out.group, terms, self.counts), self.held_out
        fitted = None if tables.factored is None else tables.factored.user_factors
        users = None if fitted is None else fitted.take(held_out.users)
        return tables.scorer(held_out.timelines, users)

    def gains(self, *terms: Term) -> np.ndarray:
        """Collective. Each query's NDCG under the terms' sum."""
        return self.held_out.gains(self.lists(*terms, top=JUDGED_TOP))

    def lists(self, *terms: Term, top: int = SHORTLISTED) -> Lists:
        """Collective. Each query's best items by the terms' sum."""
        self.observe()
        return self.held_out.lists(self.scorer(*terms), top)

    def mean(self, lists: Lists) -> float:
        """Collective. The NDCG of these lists."""
        return self.held_out.mean(self.held_out.gains(lists))


def half_life_axis(name: str, activity: Activity) -> Axis:
    """Collective. From no decay, the first step is to a quarter of the data's time."""
    longest = max(activity.span() / 4, _SHORTEST_HALF_LIFE)
    return Axis(name, 4, _SHORTEST_HALF_LIFE, longest, is_factor=True, is_open=True)


def history_axes(action: str, activity: Activity) -> list[Axis]:
    """Collective. The settings that say how a history of that action is weighed."""
    axes = [Axis("repeat_power", 0.35, 0, 1)]
    if action in activity.timed:
        axes = [Axis("order_power", 0.3, 0, 3), half_life_axis("half_life", activity), *axes]
    return axes


def search_history(search: CoordinateSearch, action: str, activity: Activity) -> None:
    """Collective. A half-life that helps may be far from any that the search has reached."""
    search.along(axes := history_axes(action, activity))
    if action in activity.timed and search.settings["half_life"] == math.inf:
        search.across("half_life", (axes[1].moved(axes[1].high, -steps) for steps in (2, 4, 6)))
