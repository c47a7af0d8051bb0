"""The page of a model: its settings, its figures and some of its lists."""

from collections.abc import Callable, Iterable
from typing import Any

from alswr.evaluation.options import ReportOptions
from alswr.evaluation.report.samples import sample_lists
from alswr.evaluation.report.saving import check_report, save_page, template
from alswr.inputs import Place
from alswr.io.options import ReadOptions
from alswr.io.tables import read_items
from alswr.parallel.group import Group

_METRICS = {
    "rmse": ("RMSE", "typical error of a predicted rating"),
    "mae": ("MAE", "mean size of that error"),
    "precision": ("Precision", "share of a list that the user went on to have"),
    "recall": ("Recall", "share of the user’s held-out items that the list found"),
    "hit_rate": ("Hit rate", "share of users with at least one find"),
    "ndcg": ("NDCG", "finds weighted by their place, against a perfect list"),
    "map": ("MAP", "mean precision at the places of the finds"),
    "mrr": ("MRR", "mean of one over the place of the first find"),
    "coverage": ("Coverage", "share of all items that some list holds"),
}
_SETTINGS = {
    "factors": "Factors",
    "reg": "Penalty λ",
    "reg_power": "Penalty’s power",
    "alpha": "Confidence α",
    "bias_reg": "Bias penalty",
    "item_bias_reg": "Item bias penalty",
    "preset": "Preset",
    "iterations": "Iterations",
    "measure": "Measure",
    "top": "Indicators an item",
    "max_history": "Longest history",
}


def reporting(
    group: Group, options: ReportOptions, reading: ReadOptions, inputs: Iterable[object]
) -> Callable[[Any, dict[str, Any] | None], None]:
    """Collective. Check the page, if one is wanted. Returns the function that writes it."""
    path, items = options.report, options.items
    if path is None:
        return lambda model, evaluation: None
    check_report(group, path, [*inputs, items])
    if items is not None:
        read_items(group, items, reading)  # so that a bad table is refused before the work
    return lambda model, evaluation: write_report(group, path, model, evaluation, items, reading)


def write_report(
    group: Group,
    path: Place,
    model: Any,
    evaluation: dict[str, Any] | None,
    items: Any = None,
    reading: ReadOptions | None = None,
) -> None:
    """Collective. `evaluation` is what `evaluate` gave, and `items` is a table of titles."""
    facts, samples = model.facts(), sample_lists(model, items, reading or ReadOptions())
    save_page(group, path, lambda: render(facts, evaluation, samples))


def render(facts: dict[str, Any], evaluation: dict[str, Any] | None, samples: list[dict]) -> str:
    from alswr.evaluation.report import charts

    error = "1 − NDCG@20" if facts.get("implicit") else "RMSE"
    return template("page.html").render(
        facts=facts,
        evaluation=evaluation,
        samples=samples,
        charts=charts,
        metrics=_METRICS,
        settings=_SETTINGS,
        error=error,
    )
