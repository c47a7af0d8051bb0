from dataclasses import dataclass
from typing import Any

from alswr.api.arguments import OnModel
from alswr.api.load import as_model
from alswr.calls import Call, function_of
from alswr.datasets.dataset import load_dataset
from alswr.evaluation import scoring
from alswr.evaluation.options import EvaluateOptions, ReportOptions
from alswr.evaluation.report.page import reporting
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Evaluate(Call, EvaluateOptions, ReportOptions, ReadOptions, RankOptions, OnModel):
    test: Table
    """Any input of user, item[, value] rows that training did not see."""


@function_of(Evaluate)
def evaluate(call: Evaluate) -> dict[str, Any]:
    """The model's figures on held-out rows, as `evaluate --json` prints them, on every rank."""
    model, reading = as_model(call.model, call), call.part(ReadOptions)
    report = reporting(model.group, call.part(ReportOptions), reading, [call.model, call.test])
    test = load_dataset(model.group, call.test, reading, primary=model.primary)
    figures = scoring.evaluate(model, test, call.top)
    report(model, figures)
    return figures
