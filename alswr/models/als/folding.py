"""Adds new users, new items and new ratings to an ALS model without training it again."""

from dataclasses import asdict
from typing import Any

import numpy as np

from alswr.data.building import assemble, collect
from alswr.data.merging import merged
from alswr.datasets.origin import origin_of
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.models.als.model import AlsModel, Embeddings
from alswr.models.als.options import TrainOptions
from alswr.models.als.trainer import Trainer
from alswr.ranking.popular import count_popularity


def folded_in(model: AlsModel, data: Any, reading: ReadOptions) -> AlsModel:
    """Collective. Only new items, and users with new rows, get new vectors."""
    group, objective, merged_by = (
        model.group,
        model.objective,
        reading.duplicates or model.duplicates,
    )
    entries = collect(group, read_ratings(group, data, reading))
    if model.explicit and "value" not in entries.fields:
        raise InputError("the model was trained on ratings, so the new rows need ratings too")
    fresh = assemble(group, entries, merged_by)
    matrix = merged(group, model.users, model.items, model.seen, fresh, merged_by)
    matrix = matrix if model.explicit else matrix.without_zeros()

    trainer = Trainer(matrix, TrainOptions(factors=model.item_factors.count))
    known_users = Embeddings(model.users, model.user_factors).copy_to(matrix.users, trainer.users)
    known_items = Embeddings(model.items, model.item_factors).copy_to(matrix.items, trainer.items)
    changed = fresh.users.numbers(matrix.users.local) >= 0
    # Users are placed first, as new items are found from their users' vectors.
    trainer.set_objective(objective, "cholesky", users=changed, items=~known_items)
    trainer.solve_users()
    if new_items := group.sum(np.count_nonzero(~known_items)):
        trainer.iterate("Folding in")
    new_users = group.sum(np.count_nonzero(~known_users))
    group.say(f"Folded in {new_users:,} new users and {new_items:,} new items")

    popularity = count_popularity(group, matrix.by_user, matrix.items, model.explicit)
    users, items = Embeddings(matrix.users, trainer.users), Embeddings(matrix.items, trainer.items)
    training = model.training | asdict(matrix.summary)
    folded = AlsModel(users, items, matrix.by_user, popularity, objective, training)
    folded.origin = model.origin or origin_of([data], reading)
    return folded
