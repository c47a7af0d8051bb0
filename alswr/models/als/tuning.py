"""Searches all of a model's settings within a time budget.

It first doubles the factors for as long as that helps, as they matter most and decide what a trial
costs. Optuna then proposes all settings together. The root decides, and every rank runs each trial.
"""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from alswr.errors import import_extra
from alswr.models.als.fitting import FitState
from alswr.models.als.holdout import Holdout
from alswr.models.als.hyperparameters import LEAST_HIDDEN, TOO_FEW, record_of, verdict
from alswr.models.als.initialization import SearchSpace
from alswr.models.als.options import MAX_FACTORS, TuneOptions
from alswr.models.als.priors.trainer import PriorTrainer

RANKED_USERS = 10_000
_PATIENCE = 40
_TRIAL_ITERATIONS = 6
# What the final fit and saving cost, and what doubling the factors does to a trial's time.
_FINAL_FIT_IN_TRIALS = 3.5
_DOUBLING_COST = 4
_LEAST_FACTORS = 8
_RANGES = {"reg": (1 / 8, 8), "alpha": (1 / 8, 8), "bias_reg": (1 / 5, 4)}
_RANGES |= {"prior_reg": (1, 16), "feature_reg": (1 / 8, 256)}

Settings = dict[str, float]
"""Multipliers, and "doublings": the factor count's logarithm to base 2."""


@dataclass(frozen=True)
class _Outcome:
    settings: Settings
    factors: int
    error: float
    seconds: float


def search(
    trainer: PriorTrainer, space: SearchSpace, holdout: Holdout, tuning: TuneOptions, started: float
) -> FitState:
    """Collective. Leaves the trainer at a fresh start of the best size, and returns its state."""
    group, state = trainer.group, FitState(space.at({}))
    proposer = _Proposer(space, tuning, started + tuning.budget_seconds)
    if holdout.size < LEAST_HIDDEN:
        group.say(TOO_FEW)
        space.initialize(trainer)
        return state

    def start(settings: Settings) -> None:
        trainer.resize(proposer.factors_of(settings))
        space.initialize(trainer)

    best: _Outcome | None = None
    while (settings := group.broadcast(proposer.ask() if group.is_root else None)) is not None:
        label, marks = f"Trial {len(state.trials) + 1}", [time.monotonic()]
        start(settings)
        trainer.set_objective(space.at(settings))
        for done in range(_TRIAL_ITERATIONS + 2 * (space.has_priors or space.has_features)):
            trainer.iterate(label, done)
            marks.append(time.monotonic())
        error = holdout.error(trainer)
        seconds = group.broadcast(time.monotonic() - marks[0])
        # The first iteration may compile, so it is counted as another like the second.
        usual = seconds - (marks[1] - marks[0]) + (marks[2] - marks[1])
        outcome = _Outcome(settings, trainer.options.factor_count, error, usual)
        if best is None or error < best.error:
            best, state.time_weights = outcome, holdout.time_weights(trainer)
        group.say(f"{label}: {outcome.factors} factors, {verdict(trainer.objective, error)}")
        record = record_of(trainer.objective, error, kept=best is outcome)
        state.trials.append({"factors": outcome.factors, **record, "seconds": seconds})
        if group.is_root:
            proposer.tell(outcome)
    assert best is not None
    start(best.settings)
    return replace(state, objective=space.at(best.settings))


class _Proposer:
    """Chooses each next trial, among those that leave time for the final fit."""

    def __init__(self, space: SearchSpace, tuning: TuneOptions, deadline: float) -> None:
        optuna = import_extra("optuna", "tune")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        options, kinds = space.options, optuna.distributions
        self._options, self._most_trials, self._deadline = options, tuning.trials, deadline
        self._space = {
            name: kinds.FloatDistribution(*_RANGES[name], log=True)
            for name in space.free_hyperparameters
        }
        self._first: Settings = dict.fromkeys(self._space, 1.0)
        if "reg" in self._space and options.reg_power is None:
            self._space["reg_power"] = kinds.FloatDistribution(0, 1)
            self._first["reg_power"] = space.at({}).reg_power
        if options.factors is None:
            self._space["doublings"] = kinds.IntDistribution(
                *map(_log2, (_LEAST_FACTORS, MAX_FACTORS))
            )
            self._first["doublings"] = _log2(options.factor_count)
        sampler = optuna.samplers.TPESampler(seed=options.seed % 2**32, n_startup_trials=6)
        self._study = optuna.create_study(sampler=sampler)
        self._study.enqueue_trial(self._first)
        self._outcomes: list[_Outcome] = []
        self._trial: Any = None

    def factors_of(self, settings: Settings) -> int:
        return self._options.factors or 2 ** int(settings["doublings"])

    def ask(self) -> Settings | None:
        done = len(self._outcomes)
        if done and (not self._space or self._is_over()):
            return None
        for _ in range(_PATIENCE):
            self._trial = self._study.ask(self._space)
            if not done or self._fits(self.factors_of(self._trial.params)):
                return self._trial.params
            self._study.tell(self._trial, math.inf)
        return None

    def tell(self, outcome: _Outcome) -> None:
        self._study.tell(self._trial, outcome.error)
        self._outcomes.append(outcome)
        doublings = outcome.settings.get("doublings", math.inf)
        is_climbing = doublings == self._first.get("doublings", 0) + len(self._outcomes) - 1
        if is_climbing and outcome is self._best() and outcome.factors < MAX_FACTORS:
            self._study.enqueue_trial({**outcome.settings, "doublings": doublings + 1})

    def _best(self) -> _Outcome:
        return min(self._outcomes, key=lambda outcome: outcome.error)

    def _is_over(self) -> bool:
        if self._most_trials is not None:
            return len(self._outcomes) >= self._most_trials
        return len(self._outcomes) - self._outcomes.index(self._best()) > _PATIENCE

    def _fits(self, factors: int) -> bool:
        trial = self._seconds(factors)
        final = _FINAL_FIT_IN_TRIALS * max(trial, self._seconds(self._best().factors))
        return time.monotonic() + trial + final <= self._deadline

    def _seconds(self, factors: int) -> float:
        """From the latest trial of the nearest size."""
        near = min(reversed(self._outcomes), key=lambda one: abs(math.log2(one.factors / factors)))
        return near.seconds * _DOUBLING_COST ** max(math.log2(factors / near.factors), 0)


def _log2(power_of_two: int) -> int:
    return power_of_two.bit_length() - 1
