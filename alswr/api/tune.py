import time
from typing import Any

from alswr.errors import import_extra
from alswr.evaluation.options import ReportOptions
from alswr.evaluation.report.page import reporting
from alswr.io.options import ReadOptions
from alswr.models.als.job import TrainingJob
from alswr.models.als.model import AlsModel
from alswr.models.als.options import TrainOptions, TuneOptions
from alswr.parallel.group import Group
from alswr.parallel.world import join
from alswr.settings import from_keywords


def tune(data: Any, *, comm: Any = None, threads: int | None = None, **options: Any) -> AlsModel:
    """Search for the best ALS settings within `budget`, and train on all the data with them.

    Settings that are given, such as factors=64, are held fixed. Under `comm` it is collective.
    """
    reading, own, tuning, page = from_keywords(
        options, ReadOptions, TrainOptions, TuneOptions, ReportOptions
    )
    group = join(comm, threads)
    report = reporting(group, page, reading, [data, tuning.validation])
    model = tune_model(group, data, reading, own, tuning)
    report(model, None)
    return model


def tune_model(
    group: Group, data: Any, reading: ReadOptions, options: TrainOptions, tuning: TuneOptions
) -> AlsModel:
    """Collective."""
    started = time.monotonic()
    with group.agreed():
        import_extra("optuna", "tune")
    return TrainingJob(group, data, reading, options, tuning.validation).tune(tuning, started)
