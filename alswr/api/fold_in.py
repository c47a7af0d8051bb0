from dataclasses import dataclass
from typing import Any

from alswr.api.arguments import OnModel
from alswr.api.load import as_model
from alswr.api.outputs import ModelOutput, model_writer
from alswr.calls import Call, function_of
from alswr.errors import InputError
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.models.als.model import AlsModel
from alswr.models.features.options import NewItems
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Fold(Call, ReadOptions, ModelOutput, RankOptions, NewItems, OnModel):
    data: Table | None = None
    """A file, folder, glob or URL of user, item[, value[, time]] rows, or such data in memory."""


@function_of(Fold)
def fold_in(call: Fold) -> Any:
    """A copy of a model that also knows the users, items and ratings in `data` and `items`."""
    if call.data is None and call.items is None:
        raise InputError("fold-in needs new rows, or --items, or both")
    model = as_model(call.model, call, whole=True)
    save = model_writer(model.group, call.output, [call.data, call.items])
    if call.items is None:
        folded = model.folded_in(call.data, call.part(ReadOptions))
    elif isinstance(model, AlsModel):
        folded = model.folded_in(call.data, call.part(ReadOptions), call.items)
    else:
        raise InputError(f"a model of the kind {model.kind} cannot fold in --items; fit it again")
    folded.lineage = model.lineage.updated()
    return save(folded)
