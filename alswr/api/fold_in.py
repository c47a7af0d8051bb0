from dataclasses import dataclass
from typing import Any

from rich.table import Table

from alswr.api.load import as_model
from alswr.api.outputs import ModelOutput, model_writer
from alswr.calls import Call, function_of
from alswr.inputs import Place
from alswr.io.options import ReadOptions
from alswr.models.base import Model
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class FoldIn(Call, ReadOptions, ModelOutput, RankOptions):
    model: Model | Place
    """A model, or the path of one."""
    data: Table
    """A file, folder, glob or URL of user, item[, value[, time]] rows, or such data in memory."""


@function_of(FoldIn)
def fold_in(call: FoldIn) -> Any:
    """A copy of a model that also knows the users, items and ratings in `data`."""
    model = as_model(call.model, call)
    save = model_writer(model.group, call.output, [call.data])
    return save(model.folded_in(call.data, call.part(ReadOptions)))
