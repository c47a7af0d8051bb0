"""The `als` part: implicit factors of the primary action."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from alswr.data.building import summarised
from alswr.kernels.topk import Lists
from alswr.models.als.initialization import SearchSpace
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainOptions
from alswr.models.als.priors.trainer import PriorTrainer
from alswr.models.hybrid.blending import MarginalGain
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.judging import Judge
from alswr.models.hybrid.scoring import confidences
from alswr.models.hybrid.search import Axis, CoordinateSearch, is_clearly_better
from alswr.models.hybrid.terms import Term, TermSettings

_FACTOR_COUNTS = (256, 128, 64)
_ITERATION_WORK = 6e8
"""The most factors are taken for which (entries + 10·ids)·factors stays below this."""
_ITERATIONS, _WARM_ITERATIONS = 5, 2
_WELL_BEHIND = 0.88
_FIRST_GUESS = {"alpha": 2.0, "reg": 1.0, "reg_power": 0.5, "feature_reg": 0.0}
"""Multipliers on the first guesses of `train`."""
_ALPHA, _REG = Axis("alpha", 3, 0.05, 18, is_factor=True), Axis("reg", 1.6, 0.2, 5, is_factor=True)


def tuned_factors(
    term: Term, rival: tuple[Term, Lists] | None, visible: Activity, judge: Judge
) -> tuple[Term, Lists]:
    """Collective. Fitted to the visible rows, and its lists. `rival` is the best other term.

    The search is for the λ and α that add most to that term, each trial from the best vectors so
    far. Factors that are well behind it add much the same at any λ, and keep the first guess.
    """
    trainer, space = _started(term, visible)
    first = _finished(term, trainer, space.at(_FIRST_GUESS), _ITERATIONS, judge.observe)
    start, lists = _FIRST_GUESS, judge.lists(first)
    marginal = MarginalGain(judge, visible, lists, rival)
    first_gains = None
    if visible.features is not None:
        # Features must beat a fit that has run as long. If they fail, they leave no trace.
        own = start | {"feature_reg": 1.0}
        described = _continued(first, trainer, space.at(own), judge.observe, 2 * _WARM_ITERATIONS)
        plain = _continued(described, trainer, space.at(start), judge.observe)
        found = marginal.gains(described)
        if is_clearly_better(visible.group, found, marginal.gains(plain), 1):
            start, first, lists, first_gains = own, described, judge.lists(described), found
    fits = [(start, first)]
    is_minor = rival is not None and judge.mean(lists) < _WELL_BEHIND * judge.mean(rival[1])

    def gains(multipliers: TermSettings) -> np.ndarray:
        if multipliers is not start:
            fits[:] = [own for own in fits if own[0] is search.settings]
            fitted = _continued(fits[0][1], trainer, space.at(multipliers), judge.observe)
            fits.append((multipliers, fitted))
        return marginal.gains(fits[-1][1])

    search = CoordinateSearch(visible.group, start, gains, first_gains)
    search.along([_ALPHA])
    if not is_minor:
        search.along([_REG])
        search.attempt(reg_power=1.0)
    best = next(own for multipliers, own in fits if multipliers is search.settings)
    return best, lists if best is first else judge.lists(best)


def first_factors(seed: int, activity: Activity) -> Term:
    """Collective. A term that is not fitted yet."""
    items = activity.id_count(activity.primary)
    work = activity.size() + 10 * (activity.users.total + items)
    count = next(
        (own for own in _FACTOR_COUNTS if own * work <= _ITERATION_WORK), _FACTOR_COUNTS[-1]
    )
    count = min(count, max(min(items, activity.users.total) // 8, 1))
    activity.group.detail(f"The als part gets {count} factors")
    return Term("als", activity.primary, {"factors": count, "seed": seed})


def refitted_factors(term: Term, activity: Activity, observe: Callable[[], None]) -> Term:
    """Collective. With the same settings on other rows, starting from its vectors if it has any."""
    trainer, space = _started(term, activity)
    if term.user_factors is None:
        term = _finished(term, trainer, space.at({}), _ITERATIONS, observe)
    term = _continued(term, trainer, term.objective, observe)
    trainer.settle_users()  # in place, so that a stored user's history folds in to their vector
    return term


def _continued(
    term: Term,
    trainer: PriorTrainer,
    objective: Objective,
    observe: Callable[[], None],
    iterations: int = _WARM_ITERATIONS,
) -> Term:
    assert term.user_factors is not None and term.item_factors is not None
    trainer.users, trainer.items = term.user_factors.copy(), term.item_factors.copy()
    if objective.feature_reg:
        trainer.set_objective(objective)
        trainer.catch_up()
    return _finished(term, trainer, objective, iterations, observe)


def _started(term: Term, activity: Activity) -> tuple[PriorTrainer, SearchSpace]:
    rows = confidences(activity.group, activity.timelines[activity.primary], term)
    matrix = summarised(activity.users, activity.items, rows, len(rows.columns), None, "sum")
    options = TrainOptions(
        factors=term.settings["factors"], implicit=True, seed=term.settings["seed"]
    )
    trainer = PriorTrainer(matrix, options, features=activity.features)
    space = SearchSpace.of(matrix, options, implicit=True)
    if activity.features is not None:
        space = space.with_features(trainer.used_items)
    space.initialize(trainer)
    return trainer, space


def _finished(
    term: Term,
    trainer: PriorTrainer,
    objective: Objective,
    iterations: int,
    observe: Callable[[], None],
) -> Term:
    trainer.set_objective(objective)
    for done in range(iterations):
        trainer.iterate("Fitting als", done if iterations == _ITERATIONS else None)
        observe()
    term = term.having(reg=objective.reg, reg_power=objective.reg_power, alpha=objective.alpha)
    if trainer.of_items.blocks:
        term = term.having(feature_reg=objective.feature_reg)
    return replace(term, user_factors=trainer.users, item_factors=trainer.items)
