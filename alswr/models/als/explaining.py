"""Splits a score among the history that produced it.

A user's vector is A⁻¹·(Σ b·y + penalty·prior), so entry t adds b_t·y_tᵀ·A⁻¹·y_item, and more by
its part in the prior. A bias is one more factor, for which every y is 1. Factors that
non-negativity holds at zero take no part.
"""

from typing import TYPE_CHECKING

import numpy as np

from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.new_users import FoldIn
from alswr.models.als.objective import Objective

if TYPE_CHECKING:
    from alswr.models.als.priors.learned import Priors


def contributions(fold_in: FoldIn, history: SparseRows, user: Factors, item: int) -> np.ndarray:
    """What each entry of one user's history adds to the item's score."""
    return contributions_with_priors(fold_in, history, user, item, np.zeros(user.count))[0]


def contributions_with_priors(
    fold_in: FoldIn, history: SparseRows, user: Factors, item: int, of_prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same, and how much of each comes by way of the user's or the item's prior.

    `of_prior` is the part of the item's vector that its prior makes.
    """
    objective, items = fold_in.objective, fold_in.items
    evidence, inverse, penalties = _solved(objective, items, fold_in.trained, history, user)
    target = inverse @ _design(items.take(np.array([item])))[0]
    by_user = np.zeros(len(evidence))
    if fold_in.prior is not None:
        by_user = fold_in.prior.terms(history) @ (penalties * target)
    return evidence @ target + by_user, by_user + evidence @ inverse @ np.append(of_prior, 0)


def part_of_prior(
    priors: Priors, objective: Objective, users: Factors, seen: SparseRows, item: int
) -> np.ndarray:
    """Collective. How much of an item's factors, and then of its bias, its prior makes."""
    ids, number = priors.of_items.ids, np.array([item])
    group = ids.group
    table, place = priors.of_items.factors.fetch(group, ids.partition, number)
    prior = table.take(place)
    wide = np.append(prior.unpadded[0], prior.bias).astype(np.float64)
    if fetch_rows(group, ids.partition, priors.is_cold, number)[0]:
        return wide
    entries = np.flatnonzero(seen.columns == item)
    raters = users.take(np.searchsorted(seen.starts, entries, "right") - 1)
    values = seen.values[entries].astype(np.float64)
    count = group.sum(int((values > 0).sum()) if objective.implicit else len(values))
    penalties = _penalties(objective.for_items(), objective.penalties_of(np.array([count])), prior)
    matrix = group.sum(_gram(objective, raters, users, values)) + np.diag(penalties)
    used = np.append(np.ones(prior.count, bool), bool(objective.bias_reg))
    return _inverse(matrix, used) @ (penalties * wide)


def _solved(
    objective: Objective, items: Factors, trained: Factors, history: SparseRows, user: Factors
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each entry's b·y, the inverse of A, and the penalties on its diagonal."""
    rated, values = items.take(history.columns), history.values.astype(np.float64)
    if objective.implicit:
        targets = (objective.least_confidence + objective.alpha * np.abs(values)) * (values > 0)
    else:
        targets = values - objective.mean - rated.bias
    penalties = _penalties(objective, objective.penalties(history), user)
    free = user.unpadded[0] > 0 if objective.nonnegative else np.ones(items.count, bool)
    matrix = _gram(objective, rated, trained, values) + np.diag(penalties)
    inverse = _inverse(matrix, np.append(free, bool(objective.bias_reg)))
    return targets[:, None] * _design(rated), inverse, penalties


def _gram(
    objective: Objective, own: Factors, everything: Factors, values: np.ndarray
) -> np.ndarray:
    design = _design(own)
    if not objective.implicit:
        return design.T @ design
    weights = objective.least_confidence - 1 + objective.alpha * abs(values)
    others = _design(everything)
    return (design.T * weights) @ design + others.T @ others


def _design(side: Factors) -> np.ndarray:
    return np.column_stack([side.unpadded, np.ones(len(side.bias))])


def _penalties(objective: Objective, penalty: np.ndarray, side: Factors) -> np.ndarray:
    return np.append(np.full(side.count, float(penalty[0])), objective.bias_reg)


def _inverse(matrix: np.ndarray, used: np.ndarray) -> np.ndarray:
    """With zeros for the unknowns that are not used."""
    inverse, cells = np.zeros_like(matrix), np.ix_(used, used)
    inverse[cells] = np.linalg.pinv(matrix[cells], hermitian=True) if used.any() else 0
    return inverse
