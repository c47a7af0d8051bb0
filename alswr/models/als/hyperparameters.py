"""Chooses λ and α on held-out entries, for less than the cost of two fits.

It walks from a good first guess, one hyperparameter at a time. Each trial starts from the best
factors so far and runs only two iterations. The final fit starts from the winner.
"""

import itertools
from collections.abc import Generator

import numpy as np

from alswr.data.matrix import Summary
from alswr.models.als.fitting import FitState, Observer
from alswr.models.als.holdout import Holdout
from alswr.models.als.initialization import Multipliers, SearchSpace
from alswr.models.als.objective import Objective
from alswr.models.als.priors.trainer import PriorTrainer

LEAST_HIDDEN = 100
TOO_FEW = "There is too little data to hold some out, so the first guess at the settings stands"
_FIRST_ITERATIONS, _TRIAL_ITERATIONS = 4, 2
_MOST_TRIALS = 7
# Loadings settle slowly, which would favour whatever is tried later. Small data can wait for them.
_SMALL_DATA, _SETTLING_ITERATIONS, _MORE_TRIALS = 2_000_000, 8, 3
# Held-out ratings are mostly of busy users and popular items. They would not show how lower
# penalties overfit a new user, or lift an item of one top rating.
_LEAST = {"bias_reg": 0.2, "prior_reg": 1}
_STEPS = {
    True: (("reg", 1.5), ("alpha", 2.5), ("feature_reg", 2.5), ("reg", 1.22)),
    False: (
        ("reg", 1.25),
        ("bias_reg", 1 / 1.8),
        ("prior_reg", 2),
        ("feature_reg", 2.5),
        ("reg", 1.12),
    ),
}


def users_to_rank(summary: Summary) -> int:
    """As many as can be ranked in about half an iteration's time, within limits."""
    return int(np.clip(8 * (summary.ratings + 20 * summary.users) / summary.items, 2000, 10_000))


def choose(
    trainer: PriorTrainer, space: SearchSpace, holdout: Holdout, state: FitState, observe: Observer
) -> None:
    """Collective. Leaves the winner in `state` and `trainer`. Recorded trials are not run again."""
    if holdout.size < LEAST_HIDDEN:
        trainer.group.say(TOO_FEW)
        return
    names = ", ".join(space.free_hyperparameters)
    trainer.group.detail(f"Choosing {names} on {holdout.size:,} hidden rows")
    walk = _walk(space)
    multipliers = next(walk)
    trainer.set_objective(state.objective)
    best_errors = holdout.errors(trainer) if state.trials else None
    for number in itertools.count():
        if number == len(state.trials):
            best_errors = _try(trainer, space, holdout, state, multipliers, best_errors)
            observe(state)
        try:
            multipliers = walk.send(bool(state.trials[number]["kept"]))
        except StopIteration:
            break
    state.time_weights = holdout.time_weights(trainer)


def describe(objective: Objective) -> str:
    power = f"·n^{objective.reg_power:.2g}" if objective.reg_power else ""
    alpha = f", α = {objective.alpha:.4g}" if objective.implicit else ""
    bias = f", bias penalty {objective.bias_reg:.3g}" if objective.bias_reg else ""
    priors = f", prior penalty {objective.prior_reg:.3g}" if objective.prior_reg else ""
    features = f", feature penalty {objective.feature_reg:.3g}" if objective.feature_reg else ""
    return f"λ = {objective.reg:.4g}{power}{alpha}{bias}{priors}{features}"


def verdict(objective: Objective, error: float) -> str:
    figure = f"NDCG@20 {1 - error:.4f}" if objective.implicit else f"RMSE {error:.4f}"
    return f"{describe(objective)} gives held-out {figure}"


def record_of(objective: Objective, error: float, *, kept: bool) -> dict[str, float]:
    names = ["reg", "reg_power", "alpha" if objective.implicit else "bias_reg"]
    names += [name for name in ("prior_reg", "feature_reg") if getattr(objective, name)]
    return {**{name: getattr(objective, name) for name in names}, "error": error, "kept": kept}


def _walk(space: SearchSpace) -> Generator[Multipliers, bool]:
    """Yields multipliers to try, and is told whether they were better. It speeds up if so."""
    best = dict.fromkeys(space.free_hyperparameters, 1.0) | {"feature_reg": 0.0}
    yield best
    if "feature_reg" in space.free_hyperparameters and (yield (own := best | {"feature_reg": 1.0})):
        best = own
    trials = _MOST_TRIALS - 1 + _MORE_TRIALS * _is_patient(space)
    for name, step in _STEPS[space.implicit]:
        for factor in (step, 1 / step) if best.get(name) else ():
            before = best
            while trials and best[name] * factor >= _LEAST.get(name, 0):
                trials -= 1
                if not (yield (turned := {**best, name: best[name] * factor})):
                    break
                best, factor = turned, factor**1.4
            if best is not before:
                break


def _try(
    trainer: PriorTrainer,
    space: SearchSpace,
    holdout: Holdout,
    state: FitState,
    multipliers: Multipliers,
    best_errors: np.ndarray | None,
) -> np.ndarray:
    """Run and record one trial, and go back if it is no better. Returns the best one's errors."""
    go_back, objective = trainer.snapshot(), space.at(multipliers)
    label = f"Trial {len(state.trials) + 1}"
    is_large = space.has_priors and space.summary.ratings > _SMALL_DATA
    is_open = trainer.options.solver == "auto" and not trainer.options.nonnegative

    def errors_after(iterations: int, objective: Objective) -> np.ndarray:
        # Trials only have to be compared, so large ones pay for their priors by solving roughly.
        trainer.set_objective(objective, "cg" if is_large and is_open else None)
        for done in range(iterations):
            trainer.iterate(label, done if state.from_noise else None)
        state.from_noise = False
        return holdout.errors(trainer)

    if best_errors is None:
        first = _SETTLING_ITERATIONS if _is_patient(space) else _FIRST_ITERATIONS
        errors, kept = errors_after(first, objective), True
    elif objective.feature_reg and not state.objective.feature_reg:
        # Features must beat a fit that has run as long. If they fail, they leave no trace.
        trainer.set_objective(objective)
        trainer.catch_up()
        errors, with_features = errors_after(_FIRST_ITERATIONS, objective), trainer.snapshot()
        plain = errors_after(_TRIAL_ITERATIONS, state.objective)
        kept = _is_clearly_lower(trainer, errors - plain, 2)
        with_features()
    else:
        errors = errors_after(_TRIAL_ITERATIONS, objective)
        kept = _is_clearly_lower(trainer, errors - best_errors, 0.5)
    error = holdout.error(trainer, errors)
    trainer.group.say(f"{label}: {verdict(objective, error)}")
    trainer.group.detail(f"{label} is {'kept' if kept else 'not clearly better, and is undone'}")
    state.trials.append(record_of(objective, error, kept=kept))
    if best_errors is not None and not kept:
        go_back()
        return best_errors
    state.objective = objective
    return errors


def _is_clearly_lower(trainer: PriorTrainer, changes: np.ndarray, margin: float) -> bool:
    """By so many standard errors, so that noise in a sample does not lead off a good guess."""
    total, squares = trainer.group.sum(np.array([changes.sum(), np.square(changes).sum()]))
    return bool(total < -margin * squares**0.5)


def _is_patient(space: SearchSpace) -> bool:
    return space.has_priors and space.summary.ratings <= _SMALL_DATA
