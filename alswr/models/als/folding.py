"""Adds new users, new items and new ratings to an ALS model without training it again."""

from dataclasses import replace

import numpy as np
import polars as pl

from alswr.data.entry_times import EntryTimes
from alswr.data.ids import Ids
from alswr.data.lookup import places_in
from alswr.data.matrix import Matrix, Summary, column_counts
from alswr.data.merging import merged
from alswr.data.options import Duplicates
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import Dataset
from alswr.errors import InputError
from alswr.linalg.factors import Factors
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainOptions
from alswr.models.als.priors.learned import Priors, added, moved
from alswr.models.als.trainer import Trainer
from alswr.models.embeddings import Embeddings
from alswr.models.factor_model import FactorModel
from alswr.models.features.listed_items import listed_ids, with_items


class _FixedPriorTrainer(Trainer):
    """Its priors are given, and do not change."""

    of_users: Factors | None = None
    of_items: Factors | None = None

    def prior_of(self, side: Factors) -> Factors | None:
        return self.of_items if side is self.items else self.of_users


def fold_in(
    model: FactorModel,
    objective: Objective,
    dataset: Dataset | None,
    merged_by: Duplicates,
    times: EntryTimes | None = None,
    priors: Priors | None = None,
    details: pl.DataFrame | None = None,
) -> tuple[Trainer, Priors | None]:
    """Collective. Only users with new rows, and items that were new or unused, get new vectors.

    `times` are those of the model's own entries, and `details` is the table of --items.
    """
    group = model.group
    fresh = _fresh(model, dataset, details, merged_by, keep_times=times is not None)
    matrix = merged(model.users, model.items, model.seen, times, fresh, merged_by)
    matrix = matrix if model.explicit else matrix.without_zeros()

    trainer = _FixedPriorTrainer(matrix, TrainOptions(factors=model.item_side.factors.count))
    known_users = model.user_side.copy_to(matrix.users, trainer.users)
    known_items = model.item_side.copy_to(matrix.items, trainer.items)
    changed, unsolved = np.zeros_like(known_users), ~known_items
    if fresh.users.total:
        changed = fresh.users.numbers(matrix.users.local) >= 0
    if priors is not None:
        priors, unsolved = _with_priors(trainer, priors, known_items, details)
    solved_users, solved_items = (group.sum(np.count_nonzero(own)) for own in (changed, unsolved))
    group.detail(f"Repeated pairs follow the rule {merged_by}")
    group.detail(f"Only {solved_users:,} users and {solved_items:,} items get new vectors")
    # Users are placed first, as new items are found from their users' vectors.
    trainer.set_objective(objective, "cholesky", users=changed, items=unsolved)
    trainer.solve_users()
    if solved_items:
        trainer.iterate("Folding in")
    if priors is not None:
        cold, prior = priors.is_cold, priors.of_items.factors
        least = 0 if objective.nonnegative else -np.inf
        trainer.items.vectors[cold] = np.maximum(prior.vectors[cold], least)
        trainer.items.bias[cold] = prior.bias[cold]
    new_users, new_items = (group.sum(np.count_nonzero(~own)) for own in (known_users, known_items))
    group.say(f"Folded in {new_users:,} new users and {new_items:,} new items")
    return trainer, priors


def _fresh(
    model: FactorModel,
    dataset: Dataset | None,
    details: pl.DataFrame | None,
    merged_by: Duplicates,
    *,
    keep_times: bool,
) -> Matrix:
    """Collective. The new rows, on ids that include the listed items."""
    group, listed = model.group, None if details is None else listed_ids(details, model.items)
    if dataset is None:
        assert listed is not None
        nobody = Ids(group, model.users.local.clear(), group.partition(0), model.users.given_type)
        rows, summary = SparseRows.empty(0, listed.total), Summary(0, listed.total, 0, 0, 0, 0)
        return Matrix(group, nobody, listed, rows, summary)
    if model.explicit and not dataset.has_values():
        raise InputError("the model was trained on ratings, so the new rows need ratings too")
    dataset = dataset if listed is None else with_items(dataset, listed)
    return dataset.matrix(merged_by, keep_times=merged_by == "last" or keep_times)


def _with_priors(
    trainer: _FixedPriorTrainer, earlier: Priors, known: np.ndarray, details: pl.DataFrame | None
) -> tuple[Priors, np.ndarray]:
    """Collective. Give the trainer its priors. Returns them, and which items are to be solved."""
    group, matrix, ids = trainer.group, trainer.matrix, trainer.matrix.items
    counts = column_counts(group, matrix.by_user)
    own_counts = counts[ids.partition.own]
    was_cold = np.append(group.allgatherv(earlier.is_cold), True)
    was_cold = was_cold[earlier.of_items.ids.numbers(ids.local)]
    prior = moved(earlier.of_items, ids).factors

    def put(rows: np.ndarray, found: Factors) -> None:
        prior.vectors[rows], prior.bias[rows] = found.vectors[rows], found.bias[rows]

    put(~known, earlier.unused(Factors.zeros(len(known), prior.count)))
    if details is not None and earlier.content is not None:
        predicted, is_described = earlier.content.of_listed(ids, details)
        listed = was_cold & (places_in(details["item"], ids.local) >= 0)
        put(listed, earlier.unused(predicted))
        if blank := group.sum(np.count_nonzero(listed & ~is_described)):
            group.say(f"{blank:,} items of --items have no feature that the model knows")
    unsolved, ratings = was_cold & (own_counts > 0), earlier.ratings
    if ratings is not None:
        ratings = ratings.moved(matrix)
        trainer.of_users = ratings.user_prior().of(group, matrix.by_user)
        if group.sum(np.count_nonzero(unsolved)):
            gained = added(ratings.by_count(own_counts), ratings.by_count(0 * own_counts), -1)
            put(unsolved, added(added(prior, gained), ratings.by_raters(matrix.by_user, counts)))
    trainer.of_items, items = prior, trainer.items
    # Unused items stay at zero meanwhile, as they did in training.
    items.vectors[was_cold] = prior.vectors[was_cold] * unsolved[was_cold, None]
    items.bias[was_cold] = prior.bias[was_cold]
    is_cold = was_cold & ~unsolved
    return replace(
        earlier, of_items=Embeddings(ids, prior), is_cold=is_cold, ratings=ratings
    ), unsolved
