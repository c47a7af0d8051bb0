from dataclasses import dataclass

from alswr.api.arguments import OnData
from alswr.api.load import group_of
from alswr.api.outputs import ModelOutput, model_writer, other_actions
from alswr.calls import Call, function_of
from alswr.datasets.dataset import load_dataset, primary_name
from alswr.io.options import ReadOptions
from alswr.models.cooccurrence.fitting import fit_cooccurrence
from alswr.models.cooccurrence.model import CooccurrenceModel
from alswr.models.cooccurrence.options import ActionOptions, CooccurOptions
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Cooccur(Call, CooccurOptions, ActionOptions, ReadOptions, ModelOutput, RankOptions, OnData):
    pass


@function_of(Cooccur)
def cooccur(call: Cooccur) -> CooccurrenceModel:
    """Find what goes with each item, in its own action and in any others."""
    group, reading = group_of(call), call.part(ReadOptions)
    save = model_writer(group, call.output, [call.data, call.items, *other_actions(call.also)])
    primary = primary_name(call.primary, reading)
    dataset = load_dataset(
        group, call.data, reading, primary=primary, also=call.also, items=call.items
    )
    settings = call.part(CooccurOptions), call.part(ActionOptions)
    return save(fit_cooccurrence(dataset, *settings, reading.duplicates))
