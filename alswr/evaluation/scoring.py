"""The figures of models and lists on held-out rows, beside those of the baselines."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from alswr.datasets.dataset import Dataset
from alswr.evaluation.baseline import BiasBaseline
from alswr.evaluation.cold import Part, cold_and_warm
from alswr.evaluation.contenders import Contender, Request, contenders, first_with_recent
from alswr.evaluation.held_out import HeldOut, held_out
from alswr.evaluation.tallies import (
    ACTIVITY,
    EVERYBODY,
    ErrorTally,
    ListTally,
    tally_errors,
    tally_lists,
)
from alswr.models.base import Model
from alswr.models.prediction import uses_times


class Evaluation(NamedTuple):
    first: dict[str, Any]
    """The first model at the first length: its figures, the baselines', and both by activity."""
    compared: dict[str, Any]
    """Every model and baseline at every length."""


def evaluate(models: Mapping[str, Model], dataset: Dataset, request: Request) -> Evaluation:
    """Collective. All are judged on the same users and pairs, and may list the same items."""
    options = request.options
    test = held_out(
        list(models.values()),
        dataset,
        request.reading.duplicates,
        include_seen=options.include_seen,
    )
    everyone, tallies = [], []
    for own in contenders(models, test, request):
        everyone.append(own)
        tallies.append(tally_lists(test, own, options.tops))
    errors = _rating_errors(models, test)
    compared: dict[str, Any] = {
        **_sizes(test, tallies),
        "in_training": int(test.in_training),
        "include_seen": bool(options.include_seen),
        "results": _results(test, tallies),
    }
    if errors:
        compared["ratings"] = _error_rows(errors)
    first = _first(
        [own[0] for own in tallies], errors if errors and _first_is_explicit(models) else []
    )
    for name, part in cold_and_warm(list(models.values()), test).items():
        test.group.detail(f"The {name} items are also ranked among themselves")
        compared[name] = _of_part(models, everyone, part, options.tops)
    if (dated := first_with_recent(models)) and (recent := dated.interactions.recent):
        test.group.detail(f"The recent baseline counts the last {recent.days:.3g} days of training")
        compared["recent_days"] = recent.days
    return Evaluation(first, compared)


def _of_part(
    models: Mapping[str, Model], everyone: list[Contender], part: Part, tops: list[int]
) -> dict[str, Any]:
    """The first model's figures at the first length, and then every model's at every length."""
    test = part.test
    tallies = [
        tally_lists(test, own.among(model, trained.users, part.among(own.items)), tops)
        for model, trained, own in zip(models.values(), test.trained, everyone, strict=False)
    ]
    figures = {**tallies[0][0].means(), **_sizes(test, tallies), "results": _results(test, tallies)}
    if errors := _rating_errors(models, test):
        figures |= errors[0].means() if _first_is_explicit(models) else {}
        figures["ratings"] = _error_rows(errors)
    return figures


def _sizes(test: HeldOut, tallies: list[list[ListTally]]) -> dict[str, Any]:
    pairs = test.group.sum(len(test.relevant.columns))
    return {"users": int(tallies[0][0].users.sum()), "pairs": int(pairs)}


def _results(test: HeldOut, tallies: list[list[ListTally]]) -> list[dict[str, Any]]:
    """From each contender's tallies, a row for each length and contender."""
    return [row for rivals in zip(*tallies, strict=True) for row in _rows(test, rivals)]


def _first_is_explicit(models: Mapping[str, Model]) -> bool:
    return next(iter(models.values())).explicit


def _error_rows(errors: list[ErrorTally]) -> list[dict[str, Any]]:
    return [
        {"name": own.name, **own.means(), **own.counts(), "standard_error": own.standard_errors}
        for own in errors
    ]


def _rating_errors(models: Mapping[str, Model], test: HeldOut) -> list[ErrorTally]:
    """Those of each model of ratings, and then the baseline's."""
    if test.ratings is None:
        return []
    raters = [
        (*own, t) for own, t in zip(models.items(), test.trained, strict=True) if own[1].explicit
    ]

    def of_model(model: Model) -> Any:
        return lambda *asked: model.estimates(*asked[: 2 + uses_times(model)])[0]

    found = [tally_errors(test, name, trained, of_model(model)) for name, model, trained in raters]
    _, model, trained = raters[0]
    biases = BiasBaseline.fit(test.group, model.users.partition, model.seen)
    return [
        *found,
        tally_errors(test, "biases", trained, lambda *asked: biases.predict(*asked[:2])),
    ]


def _rows(test: HeldOut, rivals: tuple[ListTally, ...]) -> list[dict[str, Any]]:
    best = max(rivals, key=lambda own: own.means()["ndcg"])
    return [
        {
            **{"name": own.name, "role": own.role, "top": own.top},
            **own.means(),
            "coverage": own.coverage,
            "standard_error": own.standard_errors(),
            "ndcg_against_best": own.against(test.group, best),
        }
        for own in rivals
    ]


def _first(tallies: list[ListTally], errors: list[ErrorTally]) -> dict[str, Any]:
    own = tallies[0]
    keys = {"popular": "baseline", "recent": "recent_baseline"}
    baselines = {keys[other.name]: other for other in tallies if other.role == "baseline"}

    def figures(groups: slice) -> dict[str, Any]:
        found: dict[str, Any] = {**own.means(groups), "users": int(own.users[groups].sum())}
        found |= {key: other.means(groups) for key, other in baselines.items()}
        if errors:
            found |= errors[0].means(groups) | errors[0].counts(groups)
            found["baseline"] |= errors[-1].means(groups)
        return found

    whole = {"top": own.top, "coverage": own.coverage, **figures(EVERYBODY)}
    whole["standard_error"] = own.standard_errors() | (errors[0].standard_errors if errors else {})
    for key, other in baselines.items():
        whole[key]["coverage"] = other.coverage
    if baselines:
        lasts = [*(ACTIVITY[1:] - 1).tolist(), None]
        whole["by_activity"] = [
            {"from": int(ACTIVITY[g]), "to": lasts[g], **figures(slice(g, g + 1))}
            for g in np.flatnonzero(own.users)
        ]
    return whole
