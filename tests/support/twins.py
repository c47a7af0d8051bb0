"""Plain float64 NumPy versions of the solvers, written from the equations."""

import numpy as np
import scipy.optimize

from alswr.data.sparse import SparseRows


def random_rows(rng, counts, width, implicit=False):
    columns = [np.sort(rng.choice(width, count, replace=False)) for count in counts]
    values = rng.choice([-2, 1, 1, 3, 5] if implicit else [0, 1, 2, 3, 4, 5], sum(counts))
    starts = np.concatenate([[0], np.cumsum(counts)])
    return SparseRows(starts, np.concatenate(columns).astype("i4"), values.astype("f4"), width)


def least_squares(objective, columns, values, fixed, fixed_bias):
    """One row's loss as |design @ (x, bias) - target|², penalties included."""
    fixed, values = fixed.astype(float), values.astype(float)
    k = fixed.shape[1]
    if objective.implicit:
        confidence, liked = np.ones(len(fixed)), np.zeros(len(fixed))
        confidence[columns] = objective.least_confidence + objective.alpha * np.abs(values)
        liked[columns] = values > 0
        design, target = fixed * confidence[:, None] ** 0.5, liked * confidence**0.5
    else:
        design, target = fixed[columns], values - objective.mean - fixed_bias[columns]
    count = np.sum(values > 0) if objective.implicit else len(values)
    penalties = [objective.reg * max(count, 1) ** objective.reg_power] * k
    if objective.bias_reg:
        design = np.column_stack([design, np.ones(len(design))])
        penalties.append(objective.bias_reg)
    design = np.vstack([design, np.diag(np.sqrt(penalties))])
    return design, np.concatenate([target, np.zeros(len(penalties))])


def row_problems(objective, rows, fixed, fixed_bias):
    for start, stop in zip(rows.starts, rows.starts[1:], strict=False):
        entries = rows.columns[start:stop], rows.values[start:stop]
        yield least_squares(objective, *entries, fixed, fixed_bias)


def solve_exactly(objective, design, target):
    if not objective.nonnegative:
        return np.linalg.solve(design.T @ design, design.T @ target)
    lower = np.zeros(design.shape[1])
    lower[-1] = -np.inf if objective.bias_reg else 0
    return scipy.optimize.lsq_linear(design, target, (lower, np.inf), method="bvls").x


def conjugate_gradient(design, target, x, preconditioner, steps=3):
    matrix = design.T @ design
    residual = design.T @ target - matrix @ x
    direction = scaled = np.linalg.solve(preconditioner, residual)
    for _ in range(steps):
        error = residual @ scaled
        if error < 1e-25:
            break
        step = error / (direction @ matrix @ direction)
        x, residual = x + step * direction, residual - step * matrix @ direction
        scaled = np.linalg.solve(preconditioner, residual)
        direction = scaled + (residual @ scaled) / error * direction
    return x
