from dataclasses import dataclass

import polars as pl

from alswr.api.arguments import OnModel
from alswr.api.load import as_model
from alswr.api.outputs import TableOutput, table_writer
from alswr.calls import Call, function_of
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.models.prediction import predicted, read_pairs
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Predict(Call, ReadOptions, TableOutput, RankOptions, OnModel):
    pairs: Table
    """Any input of user, item rows, or a list of (user, item)."""


@function_of(Predict)
def predict(call: Predict) -> pl.DataFrame:
    """This rank's part of a table of user, item, prediction, known, in the order of `pairs`."""
    model, reading = as_model(call.model, call, only_factors=True), call.part(ReadOptions)
    write = table_writer(
        model.group, call.part(TableOutput), [call.model, model, call.pairs, reading]
    )
    pairs = read_pairs(model, call.pairs, reading)
    if "time" in pairs.columns:  # time effects need the users' other ratings
        model = as_model(call.model, call, whole=True)
    return write([predicted(model, model.estimates, pairs)])
