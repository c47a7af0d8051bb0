"""The job that `info --plan` estimates."""

from dataclasses import dataclass

from alswr.errors import InputError
from alswr.options.keywords import check_number
from alswr.options.training import TrainOptions


@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    plan: bool = False
    """Estimate the peak memory per rank, and the traffic per iteration, of training on it."""

    ranks: int | None = None
    """Plan for this many ranks. By default, as many as are running."""

    factors: int | None = None
    """Plan for this many factors. By default 64."""

    def __post_init__(self) -> None:
        if not self.plan and (self.ranks, self.factors) != (None, None):
            raise InputError("--ranks and --factors describe a plan; add --plan")
        if self.ranks is not None:
            check_number("ranks", self.ranks, 1, 1 << 20, whole=True)
        TrainOptions(factors=self.factors)
