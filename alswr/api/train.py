from typing import Any

from alswr.api.load import load_model
from alswr.compat.spark import is_spark_model, read_spark_sides
from alswr.errors import InputError
from alswr.io.files import check_writable
from alswr.io.options import ReadOptions
from alswr.models.als.job import TrainingJob
from alswr.models.als.model import AlsModel, Embeddings
from alswr.models.als.options import TrainFiles, TrainOptions
from alswr.models.als.warm_start import WarmStart
from alswr.models.base import Model
from alswr.parallel import stopping
from alswr.parallel.group import Group
from alswr.parallel.world import join
from alswr.settings import from_keywords


def train(data: Any, *, comm: Any = None, threads: int | None = None, **options: Any) -> AlsModel:
    """Train ALS on a path, a pandas, Polars or Arrow table, or a SciPy sparse matrix.

    The options are those of `alswr train`, such as factors=64, implicit=True or reg=0.05. Under
    `comm` the call is collective.
    """
    reading, own, files = from_keywords(options, ReadOptions, TrainOptions, TrainFiles)
    with stopping.deferred(files.checkpoint is not None):
        return train_model(join(comm, threads), data, reading, own, files)


def train_model(
    group: Group, data: Any, reading: ReadOptions, options: TrainOptions, files: TrainFiles
) -> AlsModel:
    """Collective."""
    with group.agreed():
        if group.is_root and files.checkpoint is not None:
            check_writable(files.checkpoint, [data, files.validation, files.init])
    start = None if files.init is None else _warm_start(group, files.init)
    options = options if start is None else start.adopted_by(options)
    return TrainingJob(group, data, reading, options, files.validation).train(files, start)


def _warm_start(group: Group, init: Any) -> WarmStart:
    if not isinstance(init, Model):
        with group.agreed():
            is_spark = is_spark_model(init)
        if is_spark:
            return WarmStart(*read_spark_sides(group, init), None)
        init = load_model(group, init, only_factors=True)
    if not isinstance(init, AlsModel):
        raise InputError(f"--init needs an ALS model, and this is a {init.kind} model")
    users, items = (
        Embeddings(init.users, init.user_factors),
        Embeddings(init.items, init.item_factors),
    )
    return WarmStart(users, items, init.objective)
