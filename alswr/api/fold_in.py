from dataclasses import dataclass
from typing import Any

from alswr.api.arguments import OnData, OnModel
from alswr.api.load import as_model
from alswr.api.outputs import ModelOutput, model_writer
from alswr.calls import Call, function_of
from alswr.io.options import ReadOptions
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Fold(Call, ReadOptions, ModelOutput, RankOptions, OnData, OnModel):
    pass


@function_of(Fold)
def fold_in(call: Fold) -> Any:
    """A copy of a model that also knows the users, items and ratings in `data`."""
    model = as_model(call.model, call, whole=True)
    save = model_writer(model.group, call.output, [call.data])
    folded = model.folded_in(call.data, call.part(ReadOptions))
    folded.lineage = model.lineage.updated()
    return save(folded)
