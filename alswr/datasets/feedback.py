"""Tells ratings from implicit feedback by their values."""

import numpy as np

from alswr.datasets.dataset import Dataset
from alswr.errors import InputError
from alswr.parallel.group import Group

_EARLIEST_TIME = 1e7  # below both epoch seconds and dates written as 19990101
_COMMONEST_TOP_RATING = 5
_HIGHEST_TOP_RATING = 100


def is_implicit(dataset: Dataset) -> bool:
    """Collective. Says what it chose, and refuses to guess where a guess could be badly wrong."""
    group = dataset.group
    if not dataset.has_values():
        group.say("There is no value column, so the data is implicit")
        return True
    parts = dataset.values()
    extremes = group.gather_all(group.threads.map(lambda part: (part.min(), part.max()), parts))
    low = min(float(pair[0]) for theirs in extremes for pair in theirs)
    high = max(float(pair[1]) for theirs in extremes for pair in theirs)
    if low == high:
        group.say(f"Every value is {low:g}, so the data is implicit")
        return True
    span = f"from {low:.10g} to {high:.10g}"
    if low >= _EARLIEST_TIME:
        raise InputError(
            f"the values, {span}, look like timestamps. Name that column with --time-col or the "
            "ratings with --value-col; or pass --implicit or --explicit to use them as they are"
        )
    if high > _COMMONEST_TOP_RATING:
        # People's ratings bunch near the top of a scale, and counts near the bottom.
        limit = 0.5 if high > _HIGHEST_TOP_RATING else 1.5
        if _skewness(group, parts, low, high) > limit:
            raise InputError(
                f"the values, {span}, look like counts with a long tail. Pass --implicit to treat "
                "them as strengths of interest, or --explicit to predict them as ratings"
            )
    group.say(f"The values run {span}, so they are explicit ratings")
    return False


def _skewness(group: Group, parts: list[np.ndarray], low: float, high: float) -> float:
    def powers(part: np.ndarray) -> np.ndarray:
        x = (part.astype(np.float64) - low) / (high - low)
        squares = x * x
        return np.array([len(x), x.sum(), squares.sum(), (squares * x).sum()])

    totals = group.sum(sum(group.threads.map(powers, parts), np.zeros(4)))
    mean, square, cube = totals[1:] / totals[0]
    variance = square - mean**2
    return (cube - 3 * mean * variance - mean**3) / variance**1.5
