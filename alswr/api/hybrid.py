from dataclasses import dataclass

from alswr.api.arguments import OnData
from alswr.api.load import group_of
from alswr.api.outputs import ModelOutput, model_writer, other_actions
from alswr.calls import Call, function_of
from alswr.datasets.dataset import load_dataset, primary_name
from alswr.datasets.options import OtherActions
from alswr.evaluation.options import FitReportOptions
from alswr.evaluation.report.page import reporting
from alswr.io.options import ReadOptions
from alswr.models.checkpoint import check_checkpoint
from alswr.models.features.options import FeatureColumns
from alswr.models.hybrid.job import fit_hybrid
from alswr.models.hybrid.model import HybridModel
from alswr.models.hybrid.options import HybridFiles, HybridOptions
from alswr.parallel import stopping
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Hybrid(
    Call,
    HybridOptions,
    HybridFiles,
    OtherActions,
    FeatureColumns,
    FitReportOptions,
    ReadOptions,
    ModelOutput,
    RankOptions,
    OnData,
):
    pass


@function_of(Hybrid)
def hybrid(call: Hybrid) -> HybridModel:
    """Fit a sum of parts that tunes itself, for the best lists."""
    group, files, reading = group_of(call), call.part(HybridFiles), call.part(ReadOptions)
    inputs = [call.data, files.validation, *other_actions(call.also)]
    save = model_writer(group, call.output, [*inputs, call.items, files.checkpoint])
    report = reporting(group, call.part(FitReportOptions), reading, [*inputs, call.output])
    check_checkpoint(group, files.checkpoint, [*inputs, call.items])
    features = call.part(FeatureColumns).of_table(call.items, call.report)
    primary = primary_name(call.primary, reading)
    with stopping.deferred(files.checkpoint is not None):
        dataset = load_dataset(group, call.data, reading, primary=primary, also=call.also)
        model = save(fit_hybrid(dataset, call.part(HybridOptions), files, reading, features))
    report(model, None)
    return model
