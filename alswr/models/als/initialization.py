"""Where training starts: the objective's constants, and the size of the first vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from alswr.data.matrix import Matrix, Summary
from alswr.errors import InputError
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainOptions
from alswr.models.als.priors.content import FIRST_RIDGE
from alswr.models.als.trainer import Trainer
from alswr.parallel.partition import spans

BIAS_REG = 5.0
# A vector strays less from a prior than from zero, so it bears a heavier and flatter penalty. That
# fades as rows get longer and need no prior: these are for usual rows of so many ratings.
_USUAL_COUNTS, _REGS_WITH_PRIORS, _POWERS_WITH_PRIORS = (
    (7, 35, 300),
    (2.6, 1.7, 1),
    (0.25, 0.25, 0.5),
)
# Each peer's default λ and α. Mahout has no default λ, so this is its own example's.
_PRESETS = {"spark": (0.1, 1.0), "mahout": (0.065, 40.0), "implicit": (0.01, 1.0)}

Multipliers = Mapping[str, float]
"""Factors on the first guesses of the constants, and a reg_power to use."""


@dataclass(frozen=True)
class SearchSpace:
    """The space that the options leave open, scaled to the data.

    A hyperparameter that is `auto` gets a first guess from the data's shape and scale. So the same
    multipliers mean much the same on any data, and changing one does not spoil another's choice.
    """

    options: TrainOptions
    implicit: bool
    summary: Summary
    mean: float
    mean_size: float
    """Of the absolute values."""
    deviation: float
    has_features: bool = False

    @classmethod
    def of(cls, matrix: Matrix, options: TrainOptions, *, implicit: bool) -> SearchSpace:
        """Collective. Measure the values that the first guesses are scaled to."""
        group, values, summary = matrix.group, matrix.by_user.values, matrix.summary
        if implicit and options.preset == "mahout" and summary.value_min < 0:
            raise InputError("--preset mahout has no dislikes, and the data has negative values")

        def sums(span: tuple[int, int]) -> np.ndarray:
            block = values[slice(*span)].astype(np.float64)
            squares = np.square(block - summary.value_min)
            return np.array([len(block), block.sum(), np.abs(block).sum(), squares.sum()])

        parts = group.threads.map(sums, spans(len(values), 1 << 16))
        totals = group.sum(sum(parts, np.zeros(4)))
        mean, size, square = totals[1:] / totals[0]
        deviation = max(square - (mean - summary.value_min) ** 2, 0) ** 0.5 or size or 1
        # Rounding hides the order in which the sums were taken.
        mean, size, deviation = (float(np.float32(x)) for x in (mean, size, deviation))
        return cls(options, implicit, summary, mean, size, deviation)

    def with_features(self, used_items: int) -> SearchSpace:
        """Items that are only listed have no part in the data's shape."""
        return replace(self, summary=replace(self.summary, items=used_items), has_features=True)

    @property
    def has_bias(self) -> bool:
        return self.options.bias and not self.options.preset and not self.implicit

    @property
    def has_priors(self) -> bool:
        """Whether priors are learned from the ratings themselves."""
        return self.options.reg == "auto" and not self.options.preset and not self.implicit

    @property
    def free_hyperparameters(self) -> list[str]:
        options = self.options
        is_open = {
            "reg": options.reg == "auto",
            "alpha": options.alpha == "auto" and self.implicit,
            "bias_reg": options.reg == "auto" and options.bias and not self.implicit,
            "prior_reg": self.has_priors,
            "feature_reg": self.has_features,
        }
        return [name for name in is_open if is_open[name] and not options.preset]

    def at(self, multipliers: Multipliers) -> Objective:
        options, summary = self.options, self.summary
        reg, alpha, power = options.reg, options.alpha, options.reg_power
        cells = summary.users * summary.items
        usual_count = summary.ratings / cells**0.5
        if options.preset:
            reg = _PRESETS[options.preset][0] if reg == "auto" else reg
            alpha = _PRESETS[options.preset][1] if alpha == "auto" else alpha
        if power is None and reg == "auto":
            usual = _by_length(usual_count, _POWERS_WITH_PRIORS) if self.has_priors else 0.5
            power = multipliers.get("reg_power", usual)
        elif power is None:
            power = not self.implicit or options.preset == "spark"
        if self.implicit:
            if alpha == "auto":  # the sparser the data, the more an interaction must weigh
                weight = 0.5 * (cells / summary.ratings) ** 0.5
                alpha = multipliers.get("alpha", 1) * weight / self.mean_size
            # λ is a threshold on singular values: above the noise's, and below the largest.
            confidence = 1 + alpha * self.mean_size
            guess = min(1.7 * confidence**0.83 * usual_count**0.5, 0.4 * confidence * usual_count)
        else:
            # Under λ·√n, noise of size σ has singular values up to about 2σ, whatever the shape.
            alpha, guess = 0, 1.15 * self.deviation * usual_count**0.5
            guess *= _by_length(usual_count, _REGS_WITH_PRIORS)
        if reg == "auto":
            reg = multipliers.get("reg", 1) * guess / usual_count**power
        has_bias = self.has_bias
        ridge = FIRST_RIDGE[self.implicit] * (self.has_features and not options.preset)
        return Objective(
            implicit=self.implicit,
            reg=float(reg),
            reg_power=float(power),
            alpha=float(alpha),
            least_confidence=float(options.preset != "implicit"),
            mean=self.mean * has_bias,
            bias_reg=multipliers.get("bias_reg", 1) * BIAS_REG * has_bias,
            # A lower one would gain little, and fill the lists with items of a few top ratings.
            item_bias_reg=max(multipliers.get("bias_reg", 1), 1) * BIAS_REG * has_bias,
            nonnegative=options.nonnegative,
            prior_reg=multipliers.get("prior_reg", 1.0) * self.has_priors,
            feature_reg=multipliers.get("feature_reg", 1.0) * ridge,
        )

    def initialize(self, trainer: Trainer) -> None:
        """Start the users at a size that suits the data. Early iterations balance the two sides."""
        factors, shared = trainer.options.factor_count, 0.0
        if self.implicit:
            variance = (self.summary.ratings / factors) ** 0.5 / self.summary.users / 16
        else:
            # Without biases the vectors carry the mean. Fitted to noise, it would fade slowly.
            variance, shared = self.deviation / factors, abs(self.mean - self.at({}).mean) / factors
        trainer.add_noise(variance**0.5, self.options.seed, shared**0.5)


def _by_length(usual_count: float, values: tuple[float, ...]) -> float:
    return round(float(np.interp(np.log(usual_count), np.log(_USUAL_COUNTS), values)), 2)
