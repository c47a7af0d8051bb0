"""Where training starts: the objective's constants, and the size of the first vectors."""

from dataclasses import dataclass

import numpy as np

from alswr.algorithms.als.objective import Objective
from alswr.data.matrix import Matrix
from alswr.errors import InputError
from alswr.options.training import TrainOptions
from alswr.parallel.partition import spans

BIAS_REG = 5.0
# Each peer's default λ and α. Mahout has no default λ, so this is its own example's.
_PRESETS = {"spark": (0.1, 1.0), "mahout": (0.065, 40.0), "implicit": (0.01, 1.0)}


@dataclass(frozen=True)
class Moments:
    mean: float
    mean_size: float
    """Of the absolute values."""
    mean_square: float

    @classmethod
    def of(cls, matrix: Matrix) -> "Moments":
        """Collective. They are rounded, which hides the order in which they were summed."""
        group, values = matrix.group, matrix.by_user.values

        def sums(span: tuple[int, int]) -> np.ndarray:
            block = values[slice(*span)].astype(np.float64)
            return np.array([len(block), block.sum(), np.abs(block).sum(), np.square(block).sum()])

        count, *totals = group.sum(
            sum(group.threads.map(sums, spans(len(values), 1 << 16)), np.zeros(4))
        )
        return cls(*(float(f"{total / count:.9g}") for total in totals))

    def spread_about(self, centre: float) -> float:
        return max(self.mean_square - centre * (2 * self.mean - centre), 0) ** 0.5 or 1.0


def first_objective(
    matrix: Matrix, moments: Moments, options: TrainOptions, *, implicit: bool
) -> Objective:
    """The given constants, and for each that is `auto` a sound guess from the data's shape."""
    reg, alpha, power = options.reg, options.alpha, options.reg_power
    if options.preset:
        reg = _PRESETS[options.preset][0] if reg == "auto" else reg
        alpha = _PRESETS[options.preset][1] if alpha == "auto" else alpha
    summary = matrix.summary
    usual_count = summary.ratings / (summary.users * summary.items) ** 0.5
    if implicit:
        if options.preset == "mahout" and summary.value_min < 0:
            raise InputError("--preset mahout has no dislikes, and the data has negative values")
        if alpha == "auto":
            alpha = 10 / moments.mean_size
        power = float(options.preset == "spark") if power is None else power
        if reg == "auto":
            reg = 30 / usual_count**power
        return Objective(
            implicit=True,
            reg=float(reg),
            reg_power=float(power),
            alpha=float(alpha),
            least_confidence=float(options.preset != "implicit"),
            nonnegative=options.nonnegative,
        )
    has_bias = options.bias and not options.preset
    if power is None:
        power = 0.5 if reg == "auto" else 1.0
    if reg == "auto":
        # Under λ·√n, noise of size σ has singular values up to about 2σ, whatever the shape.
        reg = 1.2 * moments.spread_about(moments.mean) * usual_count ** (0.5 - power)
    return Objective(
        implicit=False,
        reg=float(reg),
        reg_power=float(power),
        mean=float(np.float32(moments.mean)) if has_bias else 0.0,
        bias_reg=BIAS_REG * has_bias,
        item_bias_reg=BIAS_REG * has_bias,
        nonnegative=options.nonnegative,
    )


def noise_scale(matrix: Matrix, moments: Moments, objective: Objective, factors: int) -> float:
    """A size for the first user vectors at which both sides come out about as large."""
    if objective.implicit:
        return ((matrix.summary.ratings / factors) ** 0.5 / matrix.summary.users) ** 0.5
    return (moments.spread_about(objective.mean) / factors) ** 0.5
