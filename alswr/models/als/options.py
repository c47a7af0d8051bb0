"""The settings of an ALS model, of tuning one, and of planning for one."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from alswr.data.options import ExchangeMethod
from alswr.errors import InputError
from alswr.inputs import FittedModel, Place, Table, Weights
from alswr.needs import Need, only_for
from alswr.settings import check_choice, check_number, named_numbers, seconds_in

MAX_FACTORS = 1024
FACTORS_WITH_FEATURES = 128

Solver = Literal["auto", "cholesky", "cg"]
Preset = Literal["spark", "mahout", "implicit"]

BIASES = Need("biases to leave out: implicit models and presets have none")
_SEVERAL_RANKS = Need("second rank", lambda call: call.comm is not None and call.comm.size > 1)


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    implicit: bool | None = None
    """Values are strengths of interest, such as plays or clicks. By default the values decide."""

    explicit: bool | None = None
    """Values are ratings to be predicted."""

    factors: int | None = None
    """The length of each vector, from 1 to 1,024. By default tune searches for it, and train
    takes 128 for implicit feedback with features, and else 64."""

    reg: float | Literal["auto"] = "auto"
    """The penalty λ, or auto to choose it on held-out data. With auto, a model of ratings also
    learns priors."""

    alpha: float | Literal["auto"] = "auto"
    """Implicit confidence is 1 + α·|value|. With auto it is chosen on held-out data."""

    half_life: str | float | timedelta | None = None
    """Halve an implicit event's value for each such span of its age: 12h, 30d, or none."""

    weight: Weights | None = None
    """NAME=X: count the events of this value of --action-col X times. Give one for each action:
    0 drops it, and a negative X makes it a dislike."""

    primary: str | int | None = None
    """The action that counts as a hit in tests. By default it is the heaviest."""

    reg_power: float | None = None
    """A row with n ratings has the penalty λ·n^power. For a numeric λ: 1 if explicit, else 0."""

    iterations: int | None = None
    """Run exactly this many. By default training stops when it has converged."""

    solver: Solver = "auto"
    """Exact Cholesky, three conjugate-gradient steps, or for each row whichever is sooner."""

    bias: bool = only_for(BIASES, True)
    """Give an explicit model a mean and user and item biases. --no-bias is the paper's model."""

    nonnegative: bool = False
    """Keep every factor at or above zero."""

    preset: Preset | None = None
    """Minimise the same objective as that peer, with its default λ and α."""

    seed: int = 0
    """Decides the starting vectors and the held-out data."""

    exchange: ExchangeMethod = only_for(_SEVERAL_RANKS, "auto")
    """How ranks solve items: from all users' vectors, from those needed, or from sums that leave
    users at home. By default the shape and the link decide."""

    def __post_init__(self) -> None:
        if self.implicit is not None and self.implicit == self.explicit:
            raise InputError("choose one of --implicit and --explicit")
        check_number("factors", self.factor_count, 1, MAX_FACTORS, whole=True)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        for name in ("reg", "alpha"):
            if getattr(self, name) != "auto":
                check_number(name, getattr(self, name), 0)
        if self.reg_power is not None:
            check_number("reg_power", self.reg_power, 0, 2)
        if self.iterations is not None:
            check_number("iterations", self.iterations, 1, whole=True)
        check_choice("solver", self.solver, Solver)
        check_choice("exchange", self.exchange, ExchangeMethod)
        if self.preset is not None:
            check_choice("preset", self.preset, Preset)
        if self.nonnegative and self.solver == "cg":
            raise InputError("--nonnegative is always solved exactly; leave out --solver cg")
        if self.preset == "implicit" and self.wants_implicit is False:
            raise InputError("--preset implicit has no explicit model")
        if self.half_life not in (None, "none") and not self.half_life_seconds:
            raise InputError(f"--half-life must be a time such as 30d, not {self.half_life!r}")
        if weights := self.weights():
            if self.wants_implicit is False:
                raise InputError(
                    "--weight and --primary weigh implicit events; leave out --explicit"
                )
            if weights.get(str(self.primary), max(weights.values())) <= 0:
                raise InputError("the action to recommend needs a --weight above 0")

    def weights(self) -> dict[str, float]:
        """The primary action's is 1 unless it is given."""
        usual = {} if self.primary is None else {str(self.primary): 1.0}
        return usual | named_numbers("weight", self.weight, -(10**6))

    @property
    def half_life_seconds(self) -> float | None:
        return seconds_in(self.half_life) or None

    @property
    def factor_count(self) -> int:
        return 64 if self.factors is None else self.factors

    @property
    def wants_implicit(self) -> bool | None:
        """None if the data is to decide."""
        wanted = self.implicit if self.explicit is None else not self.explicit
        is_implied = self.preset == "implicit" or bool(self.weights())
        return True if wanted is None and is_implied else wanted


@dataclass(frozen=True, kw_only=True)
class TrainFiles:
    validation: Table | None = None
    """Held-out rows. Training stops when the error on them rises, and keeps the best iteration."""

    init: Place | FittedModel | None = None
    """Start from this model, or from a folder that Spark's ALSModel saved, and take its number of
    factors. Ids may have changed."""

    checkpoint: Place | None = None
    """Save progress here. The same command resumes from it, on any number of ranks."""


@dataclass(frozen=True, kw_only=True)
class TuneOptions:
    budget: str | float = "5m"
    """The time for the whole job, the final fit included: 90s, 5m or 2h."""

    trials: int | None = None
    """Run at most this many. By default the search ends when 40 in a row bring no gain."""

    validation: Table | None = None
    """Held-out rows to judge the trials on. By default a part of the input is hidden."""

    def __post_init__(self) -> None:
        if not self.budget_seconds:
            raise InputError(f"--budget must be a time such as 90s, 5m or 2h, not {self.budget!r}")
        if self.trials is not None:
            check_number("trials", self.trials, 1, whole=True)

    @property
    def budget_seconds(self) -> float:
        return seconds_in(self.budget)


@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    plan: bool = False
    """Estimate the time, the memory and the traffic of training on it."""

    ranks: int | None = None
    """Plan for this many ranks. By default, as many as are running."""

    factors: int | None = None
    """Plan for this many factors. By default 64."""

    implicit: bool | None = None
    """Plan for implicit feedback. By default the values decide, as they do in training."""

    explicit: bool | None = None
    """Plan for ratings."""

    def __post_init__(self) -> None:
        if not self.plan and (self.ranks, self.factors) != (None, None):
            raise InputError("--ranks and --factors describe a plan; add --plan")
        if self.ranks is not None:
            check_number("ranks", self.ranks, 1, 1 << 20, whole=True)
        TrainOptions(factors=self.factors, implicit=self.implicit, explicit=self.explicit)
