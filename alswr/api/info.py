from dataclasses import asdict, dataclass, replace
from typing import Any

from alswr.api.arguments import refuse_given
from alswr.api.load import as_model, group_of
from alswr.calls import Call, function_of
from alswr.data.matrix import Matrix
from alswr.datasets.dataset import Dataset, load_dataset
from alswr.datasets.feedback import is_implicit
from alswr.errors import InputError
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.models.als.options import PlanOptions, TrainOptions
from alswr.models.als.planning import plan
from alswr.models.base import Model
from alswr.models.file import is_model_file
from alswr.parallel.options import LinkOptions, RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Info(Call, PlanOptions, LinkOptions, ReadOptions, RankOptions):
    source: Model | Table
    """A model, the path of one, or any input of user, item[, value[, time]] rows."""


@function_of(Info)
def info(call: Info) -> dict[str, Any]:
    """The size of an input, or a model's size and settings.

    With plan=True, the key "plan" holds what training would cost.
    """
    group, reading = group_of(call), call.part(ReadOptions)
    source: Any = call.source
    if not call.plan:
        for unused in call.part(LinkOptions), call.part(PlanOptions):
            refuse_given(unused, "describes a plan; add --plan")
    link_speed = call.part(LinkOptions).link_bytes_per_second
    if isinstance(source, Model) or group.broadcast(is_model_file(source)):
        if call.plan:
            raise InputError("--plan needs the ratings to be trained on, and this is a model")
        refuse_given(reading, "says how to read rows, and this is a model")
        return as_model(source, call, only_factors=True).facts()
    if reading.names_actions:
        raise InputError("info counts the rows of all actions alike; leave out --action-col")
    dataset = load_dataset(group, source, replace(reading, action_col="none"))
    options = TrainOptions(factors=call.factors)
    if call.plan and options.wants_implicit is None:
        options = replace(options, implicit=_seems_implicit(dataset))
    matrix = dataset.matrix(reading.duplicates or "last")
    facts = {
        **asdict(matrix.summary),
        "guests": dataset.guests,
        "has_values": dataset.has_values(),
        **_shape(matrix),
    }
    if call.plan:
        facts["plan"] = plan(matrix, call.ranks or group.size, options, link_speed)
    return facts


def _seems_implicit(dataset: Dataset) -> bool:
    try:
        return is_implicit(dataset)
    except InputError:
        dataset.group.say("The plan is for explicit ratings; for other values add --implicit")
        return False


def _shape(matrix: Matrix) -> dict[str, Any]:
    summary = matrix.summary
    longest = max(matrix.group.gather_all(int(matrix.by_user.counts.max(initial=0))))
    return {
        "density": summary.ratings / (summary.users * summary.items),
        "ratings_per_user": summary.ratings / summary.users,
        "ratings_per_item": summary.ratings / summary.items,
        "longest_history": longest,
    }
