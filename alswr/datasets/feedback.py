"""Tells ratings from implicit feedback, by the name of the values' column and by their shape."""

from typing import NamedTuple

import numpy as np

from alswr.datasets.dataset import Dataset
from alswr.errors import InputError
from alswr.io.columns.names import COUNT_NAMES, RATING_NAMES, plain

_EARLIEST_TIME = 1e7  # below both epoch seconds and dates written as 19990101
_COMMONEST_TOP_RATING = 5
_HIGHEST_TOP_RATING = 100
_TELLING_VALUES = 30


def is_implicit(dataset: Dataset) -> bool:
    """Collective. Says what it chose, and refuses to guess where a guess could be badly wrong."""
    verdict, evidence = _judged(dataset)
    if verdict is None:
        raise InputError(evidence)
    meaning = "the data is implicit" if verdict else "they are explicit ratings"
    dataset.group.say(f"{evidence}, so {meaning}")
    return verdict


def has_returns(dataset: Dataset, action: str | None = None) -> bool:
    """Collective. Whether the values are quantities of which some are taken back."""
    if not dataset.has_values(action) or dataset.extremes("value", action)[0] >= 0:
        return False
    return bool(_judged(dataset, action)[0])


def _judged(dataset: Dataset, action: str | None = None) -> tuple[bool | None, str]:
    """Whether the values are implicit, or None if that is open, and why."""
    if not dataset.has_values(action):
        return True, "There is no value column"
    low, high = dataset.extremes("value", action)
    if low == high:
        return True, f"Every value is {low:g}"
    span, name = f"from {low:.10g} to {high:.10g}", dataset.value_col(action) or ""
    if low >= _EARLIEST_TIME:
        return None, (
            f"the values, {span}, look like timestamps. Name that column with --time-col or the "
            "ratings with --value-col; or pass --implicit or --explicit to use them as they are"
        )
    words = {plain(word) for word in (name, *name.replace("_", " ").split())}
    if words & COUNT_NAMES and not words & RATING_NAMES:
        return True, f"Column {name} holds amounts"
    # People's ratings bunch near the top of a scale, and counts near the bottom.
    is_named, is_short = bool(words & RATING_NAMES), high <= _COMMONEST_TOP_RATING
    if not (is_short and is_named) and high >= 2:
        shape = _shape(dataset, action, high)
        is_telling = shape.size >= _TELLING_VALUES and not is_named
        are_counts = is_telling and shape.are_whole
        doubt = 0.5 if high > _HIGHEST_TOP_RATING or are_counts else np.inf if is_short else 1.5
        if is_telling and shape.skewness > max(doubt, 1):
            return True, f"The values run {span} and most are small, as counts are"
        if shape.skewness > doubt:
            return None, (
                f"the values, {span}, look like counts with a long tail. Pass --implicit to treat "
                "them as strengths of interest, or --explicit to predict them as ratings"
            )
    return False, f"The values run {span}"


class _Shape(NamedTuple):
    """Of the positive values, as one large return would balance a long tail of purchases."""

    size: int
    skewness: float
    """0 if many values are negative, as on a scale round 0."""
    are_whole: bool


def _shape(dataset: Dataset, action: str | None, high: float) -> _Shape:
    def sums(part: np.ndarray) -> np.ndarray:
        x = np.maximum(part, 0, dtype=np.float64) / high
        squares = x * x
        counts = map(np.count_nonzero, (part > 0, part < 0, part != np.rint(part)))
        return np.array([*counts, x.sum(), squares.sum(), (squares * x).sum()])

    group = dataset.group
    totals = group.sum(sum(group.threads.map(sums, dataset.values(action)), np.zeros(6)))
    (count, negative, fractions), (mean, square, cube) = totals[:3], totals[3:] / totals[0]
    variance = square - mean**2
    is_flat = variance < 1e-9 * square or negative > count / 3
    skewness = 0 if is_flat else (cube - 3 * mean * variance - mean**3) / variance**1.5
    return _Shape(int(count), round(skewness, 6), not fractions)
