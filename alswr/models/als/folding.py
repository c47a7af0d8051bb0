"""Adds new users, new items and new ratings to an ALS model without training it again."""

import numpy as np

from alswr.data.entry_times import EntryTimes
from alswr.data.merging import merged
from alswr.data.options import Duplicates
from alswr.datasets.dataset import Dataset
from alswr.errors import InputError
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainOptions
from alswr.models.als.trainer import Trainer
from alswr.models.factor_model import FactorModel


def fold_in(
    model: FactorModel,
    objective: Objective,
    dataset: Dataset,
    merged_by: Duplicates,
    times: EntryTimes | None = None,
) -> Trainer:
    """Collective. Only new items, and users with new rows, get new vectors.

    `times` are those of the model's own entries.
    """
    group = model.group
    if model.explicit and not dataset.has_values():
        raise InputError("the model was trained on ratings, so the new rows need ratings too")
    fresh = dataset.matrix(merged_by, keep_times=merged_by == "last" or times is not None)
    matrix = merged(model.users, model.items, model.seen, times, fresh, merged_by)
    matrix = matrix if model.explicit else matrix.without_zeros()

    trainer = Trainer(matrix, TrainOptions(factors=model.item_side.factors.count))
    known_users = model.user_side.copy_to(matrix.users, trainer.users)
    known_items = model.item_side.copy_to(matrix.items, trainer.items)
    changed = fresh.users.numbers(matrix.users.local) >= 0
    # Users are placed first, as new items are found from their users' vectors.
    trainer.set_objective(objective, "cholesky", users=changed, items=~known_items)
    trainer.solve_users()
    if new_items := group.sum(np.count_nonzero(~known_items)):
        trainer.iterate("Folding in")
    new_users = group.sum(np.count_nonzero(~known_users))
    group.say(f"Folded in {new_users:,} new users and {new_items:,} new items")
    return trainer
