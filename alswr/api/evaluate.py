from typing import Any

from alswr.api.load import as_model
from alswr.evaluation import scoring
from alswr.evaluation.options import EvaluateOptions, ReportOptions
from alswr.evaluation.report.page import reporting
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.ranking.recommender import Recommender
from alswr.settings import from_keywords


def evaluate(
    model: Any, test: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> dict[str, Any]:
    """The model's figures on held-out rows, as `evaluate --json` prints them, on every rank.

    `model` is a path, or a model, which keeps its own ranks and threads.
    """
    settings = from_keywords(options, EvaluateOptions, ReportOptions, ReadOptions)
    return evaluate_and_report(as_model(model, comm, threads), model, test, *settings)


def evaluate_and_report(
    model: Recommender,
    source: Any,
    test: Any,
    options: EvaluateOptions,
    page: ReportOptions,
    reading: ReadOptions,
) -> dict[str, Any]:
    """Collective. `source` is where the model came from, which the page must not replace."""
    report = reporting(model.group, page, reading, [source, test])
    figures = evaluate_model(model, test, options, reading)
    report(model, figures)
    return figures


def evaluate_model(
    model: Recommender, test: Any, options: EvaluateOptions, reading: ReadOptions
) -> dict[str, Any]:
    """Collective."""
    return scoring.evaluate(model, read_ratings(model.group, test, reading), options.top)
