"""Splits a score among the history that produced it."""

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.objective import Objective


def contributions(
    objective: Objective, items: Factors, history: SparseRows, user: Factors, item: int
) -> np.ndarray:
    """What each entry of one user's history adds to the item's score.

    The user's vector is A⁻¹·Σ b·y, so entry t adds b_t·y_tᵀ·A⁻¹·y_item. A bias is one more factor,
    for which every y is 1. Factors that non-negativity holds at zero take no part.
    """
    free = user.unpadded[0] > 0 if objective.nonnegative else np.ones(items.count, bool)
    ys = items.unpadded[np.append(history.columns, item)][:, free].astype(np.float64)
    values = history.values.astype(np.float64)
    matrix = objective.penalties(history)[0] * np.eye(ys.shape[1])
    if objective.implicit:
        weights = objective.least_confidence - 1 + objective.alpha * np.abs(values)
        targets = (1 + weights) * (values > 0)
        everything = items.unpadded[:, free].astype(np.float64)
        matrix += everything.T @ everything
    else:
        weights = np.ones(len(values))
        targets = values - objective.mean - items.bias[history.columns]
    if objective.bias_reg:
        ys, matrix = np.column_stack([ys, np.ones(len(ys))]), np.pad(matrix, (0, 1))
        matrix[-1, -1] = objective.bias_reg
    matrix += (ys[:-1].T * weights) @ ys[:-1]
    return targets * (ys[:-1] @ np.linalg.lstsq(matrix, ys[-1])[0])
