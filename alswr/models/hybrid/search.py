"""Two searches from a good first guess: one setting at a time, and all by gradient ascent."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from alswr.models.hybrid.terms import TermSettings
from alswr.parallel.group import Group

_MOST_STEPS = 8
_ASCENT_STEPS, _FIRST_STRIDE, _MOMENTUM = 24, 0.4, 0.6
_PULL = 0.25
"""Back to the first guess, in NDCG summed over queries, so that few queries move little."""


class Axis(NamedTuple):
    """A setting, and how it is changed."""

    name: str
    step: float
    low: float
    high: float
    is_factor: bool = False
    """Whether a step multiplies. Past `high`, such a setting is infinite if `is_open`."""
    is_open: bool = False

    def moved(self, value: float, steps: float) -> float:
        if not self.is_factor:
            return round(min(max(value + steps * self.step, self.low), self.high), 6)
        if value == math.inf:
            return self.high if steps < 0 else value
        value *= self.step**steps
        return (
            math.inf if self.is_open and value > self.high else min(max(value, self.low), self.high)
        )


class CoordinateSearch:
    """Keeps the best settings so far, and each query's gain under them. It is collective."""

    def __init__(
        self,
        group: Group,
        settings: TermSettings,
        gains_of: Callable[[TermSettings], np.ndarray],
        gains: np.ndarray | None = None,
    ) -> None:
        """`gains` are those of the first settings, if the caller has them already."""
        self._group, self._gains_of = group, gains_of
        self.settings, self.gains = settings, gains_of(settings) if gains is None else gains
        self._tried = [settings]

    def attempt(self, **changes: Any) -> bool:
        """Make the changes if they are clearly better."""
        settings = self.settings | changes
        if settings in self._tried:
            return False
        self._tried.append(settings)
        gains = self._gains_of(settings)
        if is_better := is_clearly_better(self._group, gains, self.gains):
            self.settings, self.gains = settings, gains
        self._group.detail(f"  {changes} is {'kept' if is_better else 'not clearly better'}")
        return is_better

    def along(self, axes: Iterable[Axis], size: float = 1.0) -> None:
        """Step one way while that helps, and else the other way."""
        for axis in axes:
            if not self.onward(axis, size):
                self.onward(axis, -size)

    def onward(self, axis: Axis, size: float) -> bool:
        """Step one way while that helps. Returns whether it did."""
        before = self.settings
        for _ in range(_MOST_STEPS):
            if not self.attempt(**{axis.name: axis.moved(self.settings[axis.name], size)}):
                break
        return self.settings is not before

    def across(self, name: str, values: Iterable[Any]) -> None:
        """Try them all, for a setting whose small steps may show nothing."""
        for value in values:
            self.attempt(**{name: value})


def gradient_ascent(slopes_at: Callable[[np.ndarray], np.ndarray], steps: np.ndarray) -> np.ndarray:
    """Gradient ascent with momentum. Each slope is divided by its own typical size, as in Adam."""
    heading, squares = np.zeros_like(steps), np.zeros_like(steps)
    for done in range(_ASCENT_STEPS):
        slopes = slopes_at(steps) - _PULL * steps
        heading = _MOMENTUM * heading + (1 - _MOMENTUM) * slopes
        squares += (slopes * slopes - squares) / min(done + 1, 5)
        steps = steps + _FIRST_STRIDE * (1 - done / _ASCENT_STEPS) * heading / (
            np.sqrt(squares) + _PULL
        )
    return steps


def is_clearly_better(
    group: Group, gains: np.ndarray, before: np.ndarray, errors: float = 0.5
) -> bool:
    """Collective. By that many standard errors, so that noise does not lead off a good guess."""
    changes = gains - before
    return exact_sum(group, changes) > errors * exact_sum(group, changes**2) ** 0.5


def exact_sum(group: Group, values: np.ndarray, axis: int | None = None) -> Any:
    """Collective. In whole numbers, so that no layout changes a decision."""
    sums = np.rint(values * 2.0**30).astype(np.int64).sum(axis)
    return group.sum(int(sums) if axis is None else sums) / 2.0**30
