from dataclasses import dataclass

import polars as pl

from alswr.api.arguments import OnModel
from alswr.api.load import as_model
from alswr.api.outputs import TableOutput, other_actions, table_writer
from alswr.calls import Call, function_of
from alswr.io.options import ReadOptions
from alswr.models.explanation import explanation
from alswr.models.options import ExplainOptions
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Explain(Call, ExplainOptions, ReadOptions, TableOutput, RankOptions, OnModel):
    pass


@function_of(Explain)
def explain(call: Explain) -> pl.DataFrame:
    """What each event of a user's history adds to one item's score, on the root rank.

    A last row with no item holds the rest, so that the rows sum to the score.
    """
    model, reading = as_model(call.model, call), call.part(ReadOptions)
    inputs = [call.model, model, call.items, call.history, *other_actions(call.also), reading]
    write = table_writer(model.group, call.part(TableOutput), inputs)
    return write([explanation(model, model.contributions, call.part(ExplainOptions), reading)])
