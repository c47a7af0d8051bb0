from typing import Any

from alswr.api.load import as_model
from alswr.io.ratings import read_ratings
from alswr.models import evaluation
from alswr.models.recommender import Recommender
from alswr.options.keywords import from_keywords
from alswr.options.reading import ReadOptions
from alswr.options.recommending import EvaluateOptions


def evaluate(
    model: Any, test: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> dict[str, Any]:
    """The model's figures on held-out rows, as `evaluate --json` prints them, on every rank.

    `model` is a path, or a model, which keeps its own ranks and threads.
    """
    own, reading = from_keywords(options, EvaluateOptions, ReadOptions)
    return evaluate_model(as_model(model, comm, threads), test, own, reading)


def evaluate_model(
    model: Recommender, test: Any, options: EvaluateOptions, reading: ReadOptions
) -> dict[str, Any]:
    """Collective."""
    return evaluation.evaluate(model, read_ratings(model.group, test, reading), options.top)
