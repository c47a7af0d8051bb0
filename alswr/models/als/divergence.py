"""Stops a fit that rounding has ruined, as it can when the penalty is next to nothing."""

from collections.abc import Callable

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.linalg.factors import score_pairs
from alswr.models.als.trainer import Trainer
from alswr.parallel.partition import spans_by_work

_SLACK = 1.01
_ROUNDING = 1e-4
"""The solvers' losses are right to this share of the loss of a model without vectors."""
_SAFE_PENALTY = 1e-4
"""With this share of a vector's square as its penalty, no system is near to singular."""


def check_falls(trainer: Trainer, loss: float, earlier: list[float]) -> None:
    """Collective. No step of ALS can raise the loss."""
    if earlier and _exceeds(trainer, loss, min(earlier)):
        raise _diverged(f"the loss rose from {min(earlier):.4g} to {loss:.4g}")


def check_errors(trainer: Trainer, loss: float) -> None:
    """Collective. A ruined solve also misjudges its own loss, so the errors are measured afresh."""
    group, users = trainer.group, trainer.users
    sides = (np.einsum("ij,ij->i", own.vectors, own.vectors) for own in (users, trainer.items))
    largest = max(group.gather_all(max(squares.max(initial=0) for squares in sides)))
    if trainer.objective.reg > _SAFE_PENALTY * largest:
        return
    rows, items = trainer.rows_with_items()

    def scores(block: SparseRows, first: int) -> np.ndarray:
        return score_pairs(group.threads, users, items, block.entry_rows(first), block.columns)

    errors = _squared_errors(trainer, rows, scores)
    if _exceeds(trainer, errors, loss):
        raise _diverged(f"its squared errors are {errors:.4g} at a loss of {loss:.4g}")


def _exceeds(trainer: Trainer, found: float, bound: float) -> bool:
    if found <= _SLACK * bound:
        return False
    scale = _squared_errors(trainer, trainer.matrix.by_user, lambda block, first: np.zeros(1))
    return not found <= _SLACK * bound + _ROUNDING * scale


def _squared_errors(
    trainer: Trainer, rows: SparseRows, scores: Callable[[SparseRows, int], np.ndarray]
) -> float:
    """The part of the loss that the stored entries make."""
    objective, total = trainer.objective, 0.0
    for start, stop in spans_by_work(rows.starts, 1 << 20):
        block = rows.block(start, stop)
        values, found = block.values.astype(np.float64), scores(block, start)
        if objective.implicit:
            confidence = objective.least_confidence + objective.alpha * np.abs(values)
            total += (confidence * np.square((values > 0) - found.astype(np.float64))).sum()
        else:
            total += np.square(values - objective.mean - found).sum()
    return trainer.group.sum(total)


def _diverged(sign: str) -> InputError:
    return InputError(
        f"training diverged: {sign}. The penalty is too small for 32-bit numbers on this data; "
        "raise --reg, or leave it out"
    )
