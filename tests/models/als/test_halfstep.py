from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg

from alswr.linalg.factors import Factors
from alswr.models.als.gramian import prepare_regressors
from alswr.models.als.halfstep import HalfStep, needs_eigenbasis
from alswr.models.als.objective import Objective
from alswr.parallel.group import Group
from tests.support import twins

OBJECTIVES = {
    "plain": Objective(implicit=False, reg=0.1, reg_power=1),
    "biased": Objective(implicit=False, reg=0.7, reg_power=0.5, mean=2.5, bias_reg=5),
    "implicit": Objective(implicit=True, reg=0.5, reg_power=0, alpha=2),
    "spark": Objective(implicit=True, reg=0.1, reg_power=1, alpha=1),
    "no one plus": Objective(implicit=True, reg=0.5, reg_power=0, alpha=0.5, least_confidence=0),
}
COUNTS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 30, 45, 63, 64, 65, 128, 129, 199, 70, 1, 200]


def half_step(
    objective, factors, solver, counts=COUNTS, threads=2, alter=lambda rows: rows, prior=None
):
    rng = np.random.default_rng(factors)
    rows = alter(twins.random_rows(rng, counts, max(counts), objective.implicit))
    scale = 1 if objective.bias_reg else 0
    fixed, solved = (
        Factors.of(rng.normal(0.05, factors**-0.5, (n, factors)), scale * rng.normal(0, 0.3, n))
        for n in (rows.width, len(rows))
    )
    before = solved.copy()
    group, diagonalise = Group(threads=threads), needs_eigenbasis(factors, objective, solver)
    held = prepare_regressors(
        group, fixed, lambda own: own, implicit=objective.implicit, diagonalise=diagonalise
    )
    step = HalfStep(group.threads, rows, factors, objective, solver)
    losses = step.solve(held, solved, prior=prior)
    assert not solved.vectors[:, factors:].any()
    return rows, fixed, unknowns(objective, before), unknowns(objective, solved), losses


def unknowns(objective, side):
    return np.column_stack([side.unpadded, side.bias]) if objective.bias_reg else side.unpadded


def random_prior(rows, factors):
    rng = np.random.default_rng(1)
    return Factors.of(rng.normal(0.1, 0.5, (rows, factors)), rng.normal(0, 1, rows))


def row_problems(objective, rows, fixed, prior):
    """A penalty is a row of the design, whose target a prior moves away from zero."""
    problems = twins.row_problems(objective, rows, fixed.unpadded, fixed.bias)
    for row, (design, target) in enumerate(problems):
        if prior is not None:
            towards = unknowns(objective, prior)[row]
            target[-len(towards) :] = design[-len(towards) :] @ towards
        yield design, target


def check_exact(objective, factors, counts=COUNTS, prior=None):
    rows, fixed, _, solved, losses = half_step(objective, factors, "cholesky", counts, prior=prior)
    problems = row_problems(objective, rows, fixed, prior)
    for (design, target), x, loss in zip(problems, solved, losses, strict=True):
        want = twins.solve_exactly(objective, design, target)
        np.testing.assert_allclose(x, want, atol=1e-4 * np.abs(want).max() + 1e-7)
        assert loss == pytest.approx(np.sum((design @ want - target) ** 2), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("factors", [1, 3, 10, 16, 17, 50, 64, 100])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_exact_solvers_match_numpy(name, factors):
    check_exact(OBJECTIVES[name], factors)


@pytest.mark.parametrize("factors", [1, 17, 64])
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_exact_solvers_pull_towards_a_prior(name, nonnegative, factors):
    objective = replace(OBJECTIVES[name], nonnegative=nonnegative)
    check_exact(objective, factors, prior=random_prior(len(COUNTS), factors))


def test_the_most_factors_and_a_very_long_row():
    check_exact(OBJECTIVES["biased"], 1024, counts=[5, 1100])
    check_exact(OBJECTIVES["plain"], 8, counts=[300_000])


@pytest.mark.parametrize("factors", [1, 10, 33])
@pytest.mark.parametrize("name", ["plain", "biased", "implicit"])
def test_nonnegative_solver_matches_scipy(name, factors):
    check_exact(replace(OBJECTIVES[name], nonnegative=True), factors)


@pytest.mark.parametrize("factors", [1, 10, 64, 100])
@pytest.mark.parametrize("name", ["plain", "biased", "implicit"])
@pytest.mark.parametrize("has_prior", [False, True])
def test_conjugate_gradient_matches_numpy(name, factors, has_prior):
    objective, counts = OBJECTIVES[name], [*COUNTS, 1500]
    prior = random_prior(len(counts), factors) if has_prior else None
    rows, fixed, before, solved, losses = half_step(objective, factors, "cg", counts, prior=prior)
    gram = fixed.unpadded.T.astype(float) @ fixed.unpadded
    problems = row_problems(objective, rows, fixed, prior)
    for row, (design, target) in enumerate(problems):
        values = rows.block(row, row + 1).values
        weight = objective.alpha * np.abs(values).sum() if objective.implicit else len(values)
        expected = gram * (objective.implicit + weight / rows.width)
        expected += objective.penalties(rows)[row] * np.eye(factors)
        if objective.bias_reg:
            expected = scipy.linalg.block_diag(expected, weight + objective.bias_reg)
        want = twins.conjugate_gradient(design, target, before[row].astype(float), expected)
        np.testing.assert_allclose(solved[row], want, atol=2e-4 * max(np.abs(want).max(), 0.1))
        true_loss = np.sum((design @ solved[row] - target) ** 2)
        assert losses[row] == pytest.approx(true_loss, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_singular_rows_stay_finite(solver):
    objective = Objective(implicit=False, reg=0, reg_power=1)
    *_, solved, losses = half_step(objective, 24, solver)
    assert np.isfinite(solved).all() and np.isfinite(losses).all()


def test_threads_do_not_change_a_bit():
    counts = np.random.default_rng(0).integers(1, 150, 900)
    one, three = (half_step(OBJECTIVES["implicit"], 64, "auto", counts, n)[3] for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("name", ["biased", "implicit"])
def test_held_out_entries_are_as_good_as_absent(name, solver):
    def hidden(rows):
        return replace(rows, values=np.where(rows.columns % 3, rows.values, np.float32("nan")))

    def absent(rows):
        return rows.where(rows.columns % 3 > 0)

    objective = replace(OBJECTIVES[name], reg_power=0)
    got, want = (half_step(objective, 40, solver, alter=alter) for alter in (hidden, absent))
    np.testing.assert_allclose(got[3], want[3], atol=1e-4)
    np.testing.assert_allclose(got[4], want[4], rtol=1e-4, atol=1e-4)
