"""Runs iterations until it is time to stop."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from alswr.models.als.divergence import check_errors, check_falls
from alswr.models.als.objective import Objective
from alswr.models.als.priors.trainer import PriorTrainer
from alswr.models.als.trainer import Trainer

TOLERANCE = 1e-3
"""Training has converged when an iteration lowers the loss by less than this share."""
MAX_ITERATIONS = 50
_LEAST_ITERATIONS = 3
_ROUNDING = 1e-4


@dataclass
class FitState:
    """With the trainer's factors, all that a run needs in order to go on. It is plain data."""

    objective: Objective
    searching: bool = False
    """Whether the objective's constants are still being chosen."""
    from_noise: bool = True
    """Whether the iterations in `loss` began at a random start."""
    trials: list[dict[str, float]] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    iteration_seconds: list[float] = field(default_factory=list)
    validation_error: list[float] = field(default_factory=list)
    time_weights: list[float] = field(default_factory=list)
    """Of the time effects, if there are any."""


Observer = Callable[[FitState], None]
"""Collective. Called after each trial and iteration, at a point from which a run can resume."""


def fit(
    trainer: PriorTrainer,
    state: FitState,
    observe: Observer,
    validate: Callable[[Trainer], float] | None = None,
) -> None:
    """Collective. Every rank sees the same loss, so all of them stop together."""
    group, wanted = trainer.group, trainer.options.iterations
    trainer.set_objective(state.objective)
    while not (reason := _reason_to_stop(state, wanted)):
        number = len(state.loss) + 1
        may_undo = validate and wanted is None and number > _LEAST_ITERATIONS
        go_back = trainer.snapshot() if may_undo else None
        group.barrier()
        started = time.perf_counter()
        loss = trainer.iterate(f"Iteration {number}", number - 1 if state.from_noise else None)
        seconds = group.broadcast(time.perf_counter() - started)
        check_falls(trainer, loss, state.loss)
        message = f"Iteration {number}: loss {loss:.7g} in {seconds:.2f} s"
        if validate:
            error = validate(trainer)
            message += f", validation error {error:.5f}"
            if go_back and error > state.validation_error[-1]:
                group.say(f"{message}, which is worse: keeping iteration {number - 1}")
                go_back()
                reason = "as the validation error rose"
                break
            state.validation_error.append(error)
        group.say(message)
        state.loss.append(loss)
        state.iteration_seconds.append(seconds)
        observe(state)
    group.detail(f"Stopped after {len(state.loss)} iterations, {reason}; {trainer.describe()}")
    if (loss := trainer.settle_users()) is not None:  # type: ignore[assignment]
        check_falls(trainer, loss, state.loss)
        state.loss[-1] = loss
    check_errors(trainer, state.loss[-1])


def _reason_to_stop(state: FitState, wanted: int | None) -> str | None:
    done = len(state.loss)
    if wanted is not None:
        return "as asked" if done >= wanted else None
    if done >= MAX_ITERATIONS:
        return "which is the most by default"
    return f"as the loss falls by under {TOLERANCE:.1%}" if _has_converged(state.loss) else None


def _has_converged(losses: list[float]) -> bool:
    if len(losses) < _LEAST_ITERATIONS:
        return False
    earlier, previous, last = losses[-3:]
    if last > previous * (1 + _ROUNDING):
        return False
    # While small vectors are still growing, the falls are slight but get larger.
    return previous - last <= min(TOLERANCE * last, max(earlier - previous, 1e-6 * last))
