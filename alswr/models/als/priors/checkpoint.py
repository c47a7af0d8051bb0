"""Adds the loadings and the items' features to a fit's checkpoint."""

from typing import Any

from alswr.data import fingerprints
from alswr.data.sparse import SparseRows
from alswr.models.als.checkpoint import Checkpoint
from alswr.models.als.holdout import Holdout
from alswr.models.als.options import TrainFiles
from alswr.models.als.priors.trainer import PriorTrainer


def checkpoint_of(
    files: TrainFiles,
    trainer: PriorTrainer,
    validation: Holdout | None,
    features: SparseRows | None,
) -> Checkpoint:
    """Collective. After a `restore`, call the trainer's `share`."""

    def other_data() -> dict[str, Any]:
        share = trainer.matrix.items.partition
        own = None if features is None else fingerprints.of_sparse(trainer.group, share, features)
        return {"features of the items": own}

    matrix, options = trainer.matrix, trainer.options
    return Checkpoint(files, matrix, options, validation, other_data, trainer.shards)
