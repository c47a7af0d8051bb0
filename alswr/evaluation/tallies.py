"""From each test user's figures to means and standard errors, overall and by activity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from alswr.data.lookup import places_among
from alswr.evaluation.contenders import Contender
from alswr.evaluation.held_out import HeldOut, Trained
from alswr.parallel.group import Group
from alswr.parallel.partition import spans
from alswr.ranking.metrics import RANKING_METRICS, ranking_values

ACTIVITY = np.array([0, 1, 5, 10, 20, 50, 100, 500])
"""Users are grouped by their number of training items. Each group starts at one of these."""
EVERYBODY = slice(None)
_ROUND_ROWS = 1 << 18


def activity_of(test: HeldOut) -> np.ndarray:
    """Each user's group, by the first model."""
    counts = test.trained[0].seen.counts if test.trained else np.zeros(len(test.users))
    return np.searchsorted(ACTIVITY, counts, "right") - 1


@dataclass(frozen=True)
class ListTally:
    """One contender's lists of one length."""

    name: str
    role: str
    top: int
    users: np.ndarray
    """For each group of users."""
    sums: np.ndarray
    """Metrics × groups."""
    squares: np.ndarray
    coverage: float | None
    ndcg: np.ndarray
    """Of each of this rank's users, for paired differences."""

    def means(self, groups: slice = EVERYBODY) -> dict[str, float]:
        means = self.sums[:, groups].sum(1) / self.users[groups].sum()
        return dict(zip(RANKING_METRICS, means.tolist(), strict=True))

    def standard_errors(self) -> dict[str, float | None]:
        totals = zip(RANKING_METRICS, self.sums.sum(1), self.squares, strict=True)
        return {name: _standard_error(self.users.sum(), *sums) for name, *sums in totals}

    def against(self, group: Group, other: ListTally) -> dict[str, float | None]:
        """Collective. The mean of each user's difference in NDCG."""
        gaps, count = np.subtract(self.ndcg, other.ndcg, dtype=np.float64), self.users.sum()
        total, squares = group.sum(np.array([gaps.sum(), np.square(gaps).sum()]))
        error = _standard_error(count, total, squares)
        return {"difference": float(total / count), "standard_error": error}


def tally_lists(test: HeldOut, contender: Contender, tops: list[int]) -> list[ListTally]:
    """Collective. One pass over the longest lists serves every length."""
    group, activity, counts = test.group, activity_of(test), test.relevant.counts
    in_test = np.append(places_among(test.items, contender.items), np.int32(-1))
    sums = np.zeros((len(tops), len(RANKING_METRICS), len(ACTIVITY)))
    squares, ndcg = np.zeros(sums.shape[:2]), np.zeros((len(tops), len(counts)), np.float32)
    shown = np.zeros((len(tops), len(in_test)), np.int32)  # free places, -1, land in the last
    for users, ids in contender.blocks:
        relevant = test.relevant.block(users.start, users.stop)
        for k, top in enumerate(tops):
            found = ranking_values(in_test[ids[:, :top]], relevant, counts[users], top)
            values = [found[name] for name in RANKING_METRICS]
            sums[k] += [np.bincount(activity[users], own, len(ACTIVITY)) for own in values]
            squares[k] += np.square(values).sum(1)
            ndcg[k, users] = found["ndcg"]
            shown[k, ids[counts[users] > 0, :top]] = 1
    sizes = group.sum(np.bincount(activity[counts > 0], minlength=len(ACTIVITY)))
    sums, squares = group.sum(sums), group.sum(squares)
    covered = [_coverage(test, contender, own[:-1] > 0) for own in group.sum(shown)]
    return [
        ListTally(
            contender.name, contender.role, top, sizes, sums[k], squares[k], covered[k], ndcg[k]
        )
        for k, top in enumerate(tops)
    ]


def _coverage(test: HeldOut, contender: Contender, shown: np.ndarray) -> float | None:
    """Lists alone do not tell how many items there are, so they take the first model's."""
    if contender.role != "lists":
        return float(shown.mean())
    if not test.trained:
        return None
    known = places_among(test.trained[0].items, contender.items.filter(pl.Series(shown))) >= 0
    return int(known.sum()) / len(test.trained[0].items)


def _standard_error(count: float, total: float, squares: float) -> float | None:
    if count < 2:
        return None
    return float(np.sqrt(max(squares - total**2 / count, 0) / (count - 1) / count))


@dataclass(frozen=True)
class ErrorTally:
    """One predictor's errors on the test ratings."""

    name: str
    sums: np.ndarray
    """For each group of users: ratings, those with an unknown id, squared and absolute errors."""
    standard_errors: dict[str, float | None]

    def means(self, groups: slice = EVERYBODY) -> dict[str, float]:
        scored, _, squared, absolute = self.sums[:, groups].sum(1).tolist()
        return {"rmse": (squared / scored) ** 0.5, "mae": absolute / scored}

    def counts(self, groups: slice = EVERYBODY) -> dict[str, Any]:
        scored, unknown = self.sums[:2, groups].sum(1)
        return {"scored": int(scored), "unknown": int(unknown)}


def tally_errors(
    test: HeldOut, name: str, trained: Trained, predict: Callable[..., np.ndarray]
) -> ErrorTally:
    """Collective. `predict` takes the numbers of the `trained` model, and the times."""
    group, ratings, numbers = test.group, test.ratings, places_among(trained.items, test.items)
    assert ratings is not None
    by_user, entry_rows = np.zeros((4, len(ratings))), ratings.entry_rows()
    for start, stop in spans(max(group.gather_all(len(entry_rows))), _ROUND_ROWS):
        rows, items = entry_rows[start:stop], numbers[ratings.columns[start:stop]]
        users = trained.users[rows]
        ticks = None if test.ticks is None else test.ticks[start:stop]
        errors = np.subtract(
            predict(users, items, ticks), ratings.values[start:stop], dtype=np.float64
        )
        if len(rows):
            columns = (None, (users < 0) | (items < 0), errors**2, np.abs(errors))
            by_user[:, rows[0] : rows[-1] + 1] += [np.bincount(rows - rows[0], c) for c in columns]
    activity = activity_of(test)
    sums = group.sum(
        np.array([np.bincount(activity, own, len(ACTIVITY)) for own in by_user], float)
    )

    # One user's errors go together, so users are the samples, and each mean is a ratio of sums.
    raters, scored = group.sum(np.count_nonzero(by_user[0])), sums[0].sum()
    means = sums[2:].sum(1) / scored
    residuals = (by_user[2:] - np.outer(means, by_user[0])) * (raters / scored)
    squared, absolute = (_standard_error(raters, 0, s) for s in group.sum((residuals**2).sum(1)))
    of_root = squared and float(squared / (2 * np.sqrt(means[0])))
    return ErrorTally(name, sums, {"rmse": of_root, "mae": absolute})
