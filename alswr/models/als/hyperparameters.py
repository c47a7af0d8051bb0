"""Chooses λ and α on held-out entries, for less than the cost of two fits.

It walks from a good first guess, one hyperparameter at a time. Each trial starts from the best
factors so far and runs only two iterations. The final fit starts from the winner.
"""

from collections.abc import Generator

import numpy as np

from alswr.data.matrix import Summary
from alswr.models.als.fitting import FitState, Observer
from alswr.models.als.holdout import Holdout
from alswr.models.als.initialization import Multipliers, SearchSpace
from alswr.models.als.objective import Objective
from alswr.models.als.trainer import Trainer

LEAST_HIDDEN = 100
TOO_FEW = "There is too little data to hold some out, so the first guess at the settings stands"
_FIRST_ITERATIONS, _TRIAL_ITERATIONS = 4, 2
_MOST_TRIALS = 7
_STEPS = {
    True: (("reg", 1.5), ("alpha", 2.5), ("reg", 1.22)),
    False: (("reg", 1.25), ("bias_reg", 1 / 1.8), ("reg", 1.12)),
}


def users_to_rank(summary: Summary) -> int:
    """As many as can be ranked in about half an iteration's time, within limits."""
    return int(np.clip(8 * (summary.ratings + 20 * summary.users) / summary.items, 2000, 10_000))


def choose(
    trainer: Trainer, space: SearchSpace, holdout: Holdout, state: FitState, observe: Observer
) -> None:
    """Collective. Leaves the winner in `state` and `trainer`. Recorded trials are not run again."""
    if holdout.size < LEAST_HIDDEN:
        trainer.group.say(TOO_FEW)
        return
    steps = [step for step in _STEPS[space.implicit] if step[0] in space.free_hyperparameters]
    walk = _walk(steps)
    multipliers = next(walk)
    trainer.set_objective(state.objective)
    best_errors = holdout.errors(trainer) if state.trials else None
    for number in range(_MOST_TRIALS):
        if number == len(state.trials):
            best_errors = _try(trainer, space, holdout, state, multipliers, best_errors)
            observe(state)
        try:
            multipliers = walk.send(bool(state.trials[number]["kept"]))
        except StopIteration:
            break


def describe(objective: Objective) -> str:
    power = f"·n^{objective.reg_power:.2g}" if objective.reg_power else ""
    alpha = f", α = {objective.alpha:.4g}" if objective.implicit else ""
    bias = f", bias penalty {objective.bias_reg:.3g}" if objective.bias_reg else ""
    return f"λ = {objective.reg:.4g}{power}{alpha}{bias}"


def verdict(objective: Objective, error: float) -> str:
    figure = f"NDCG@20 {1 - error:.4f}" if objective.implicit else f"RMSE {error:.4f}"
    return f"{describe(objective)} gives held-out {figure}"


def record_of(objective: Objective, error: float, *, kept: bool) -> dict[str, float]:
    names = "reg", "reg_power", "alpha" if objective.implicit else "bias_reg"
    return {**{name: getattr(objective, name) for name in names}, "error": error, "kept": kept}


def _walk(steps: list[tuple[str, float]]) -> Generator[Multipliers, bool, None]:
    """Yields multipliers to try, and is told whether they were better. It speeds up if so."""
    best = {name: 1.0 for name, _ in steps}
    yield best
    for name, step in steps:
        for factor in (step, 1 / step):
            before = best
            while (yield (turned := {**best, name: best[name] * factor})):
                best, factor = turned, factor**1.4
            if best is not before:
                break


def _try(
    trainer: Trainer,
    space: SearchSpace,
    holdout: Holdout,
    state: FitState,
    multipliers: Multipliers,
    best_errors: np.ndarray | None,
) -> np.ndarray:
    """Run and record one trial, and go back if it is no better. Returns the best one's errors."""
    best = trainer.users.copy(), trainer.items.copy()
    trainer.set_objective(space.at(multipliers))
    label = f"Trial {len(state.trials) + 1}"
    for done in range(_TRIAL_ITERATIONS if state.trials else _FIRST_ITERATIONS):
        trainer.iterate(label, done if state.from_noise else None)
    state.from_noise = False
    errors = holdout.errors(trainer)
    error, objective = holdout.error(trainer, errors), trainer.objective
    kept = best_errors is None or _is_clearly_lower(trainer, errors - best_errors)
    trainer.group.say(f"{label}: {verdict(objective, error)}")
    state.trials.append(record_of(objective, error, kept=kept))
    if best_errors is not None and not kept:
        trainer.users, trainer.items = best
        return best_errors
    state.objective = objective
    return errors


def _is_clearly_lower(trainer: Trainer, changes: np.ndarray) -> bool:
    """By half a standard error, so that noise in a small sample does not lead off a good guess."""
    total, squares = trainer.group.sum(np.array([changes.sum(), np.square(changes).sum()]))
    return bool(total < -0.5 * squares**0.5)
