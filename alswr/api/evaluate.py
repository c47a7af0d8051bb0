from dataclasses import dataclass
from typing import Any

from alswr.api.load import as_model, group_of
from alswr.calls import Call, function_of
from alswr.errors import InputError
from alswr.evaluation import scoring
from alswr.evaluation.contenders import Request
from alswr.evaluation.hits import load_hits
from alswr.evaluation.options import EvaluateOptions, ReportOptions
from alswr.evaluation.report.page import reporting
from alswr.inputs import OneOrMore, Place, Table
from alswr.io.options import ReadOptions
from alswr.io.places import shown
from alswr.models.base import Model
from alswr.parallel.options import RankOptions
from alswr.ranking.options import ListRules
from alswr.settings import as_list


@dataclass(frozen=True, eq=False, repr=False)
class Evaluate(Call, EvaluateOptions, ReportOptions, ListRules, ReadOptions, RankOptions):
    model: OneOrMore[Model | Place] | None = None
    """A model or the path of one, or a list of them. With `lists` there may be none."""
    test: Table | None = None
    """Any input of user, item[, value] rows that training did not see."""


@function_of(Evaluate)
def evaluate(call: Evaluate) -> dict[str, Any]:
    """The figures on held-out rows, as `evaluate --json` prints them, on every rank."""
    given, options, reading = (
        as_list(call.model),
        call.part(EvaluateOptions),
        call.part(ReadOptions),
    )
    if call.test is None or not (given or call.lists is not None):
        raise InputError("evaluate needs a model and test=, or test= and --lists")
    if call.report is not None and not given:
        raise InputError("--report describes a model; give one beside --lists")
    models = [as_model(own, call, whole=True) for own in given]
    group = models[0].group if models else group_of(call)
    if any(own.group.size != group.size for own in models):
        raise InputError("the models are on different ranks; load them all with the same comm")
    inputs = [*given, call.test, call.lists, call.allow, call.deny]
    report = reporting(group, call.part(ReportOptions), reading, inputs)
    test = load_hits(group, models, call.test, reading, call.primary)
    request = Request(options, call.part(ListRules), reading, call.items)
    first, compared = scoring.evaluate(dict(zip(_names(given), models, strict=True)), test, request)
    if models:
        report(models[0], first | compared)
    is_one = len(models) + (call.lists is not None) == len(options.tops) == 1
    return first | compared if is_one else compared


def _names(models: list[Any]) -> list[str]:
    """Their paths, or else their kinds, with numbers if those do not tell them apart."""
    if len(models) == 1:
        return ["model"]
    names = [own.kind if isinstance(own, Model) else shown(own) for own in models]
    return [name if names.count(name) == 1 else f"{name} {n}" for n, name in enumerate(names, 1)]
