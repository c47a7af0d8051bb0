from dataclasses import dataclass

import polars as pl

from alswr.api.arguments import OnModel
from alswr.api.load import as_model
from alswr.api.outputs import TableOutput, other_actions, table_writer
from alswr.calls import Call, function_of
from alswr.io.options import ReadOptions
from alswr.parallel.options import RankOptions
from alswr.ranking.options import ListRules, RecommendOptions
from alswr.ranking.request import refuse_missing_user


@dataclass(frozen=True, eq=False, repr=False)
class Recommend(Call, RecommendOptions, ListRules, ReadOptions, TableOutput, RankOptions, OnModel):
    pass


@function_of(Recommend)
def recommend(call: Recommend) -> pl.DataFrame:
    """Each user's best items: this rank's part of a table of user, rank, item, score, source."""
    refuse_missing_user(call.given)
    model, reading = as_model(call.model, call), call.part(ReadOptions)
    inputs = [call.model, model, call.users, call.history, call.allow, call.deny, call.items]
    write = table_writer(
        model.group, call.part(TableOutput), [*inputs, *other_actions(call.also), reading]
    )
    return write(model.stream(call.part(RecommendOptions), call.part(ListRules), reading))
