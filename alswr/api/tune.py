import time
from dataclasses import dataclass

from alswr.api.arguments import OnData
from alswr.api.load import group_of
from alswr.api.outputs import ModelOutput, model_writer
from alswr.calls import Call, function_of
from alswr.errors import import_extra
from alswr.evaluation.options import FitReportOptions
from alswr.evaluation.report.page import reporting
from alswr.io.options import ReadOptions
from alswr.models.als.job import TrainingJob
from alswr.models.als.model import AlsModel
from alswr.models.als.options import BIASES, TrainOptions, TuneOptions
from alswr.models.features.options import FeatureColumns
from alswr.needs import meet
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Tune(
    Call,
    TuneOptions,
    TrainOptions,
    FeatureColumns,
    FitReportOptions,
    ReadOptions,
    ModelOutput,
    RankOptions,
    OnData,
):
    pass


@function_of(Tune)
def tune(call: Tune) -> AlsModel:
    """Search for the best ALS settings within `budget`, and train on all the data with them.

    Settings that are given, such as factors=64, are held fixed.
    """
    group, started, reading = group_of(call), time.monotonic(), call.part(ReadOptions)
    features = call.part(FeatureColumns).of_table(call.items, call.report)
    inputs = [call.data, call.validation]
    save = model_writer(group, call.output, [*inputs, call.items])
    report = reporting(group, call.part(FitReportOptions), reading, [*inputs, call.output])
    with group.agreed():
        import_extra("optuna", "tune")
    job = TrainingJob(group, call.data, reading, call.part(TrainOptions), call.validation, features)
    model = save(job.tune(call.part(TuneOptions), started))
    if model.explicit and call.preset is None:
        meet(call, BIASES)
    report(model, None)
    return model
