"""The test pairs that everything in one evaluation is judged on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from alswr.data.building import refuse_repeat
from alswr.data.cells import cell_keys, marked, shared_entries
from alswr.data.events import Events
from alswr.data.lookup import places_among
from alswr.data.options import Duplicates
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import Dataset
from alswr.errors import InputError
from alswr.evaluation.hits import NET
from alswr.models.prediction import uses_times
from alswr.parallel.group import Group
from alswr.ranking.recommender import Recommender
from alswr.ranking.unknown import show_unknown


@dataclass(frozen=True)
class Trained:
    """What a model knows of this rank's test users."""

    users: np.ndarray
    """Their numbers in the model, or -1."""
    items: pl.Series
    seen: SparseRows


@dataclass(frozen=True)
class HeldOut:
    """A row for each of this rank's test users. Columns are places in `items`."""

    group: Group
    users: pl.Series
    items: pl.Series
    relevant: SparseRows
    ratings: SparseRows | None
    trained: list[Trained]
    """One for each model."""
    in_training: int
    """How many test pairs some model was trained on, on all ranks."""
    ticks: np.ndarray | None = None
    """When each of the `ratings` was given, if a model has a use for that."""

    def seen_among(self, items: pl.Series) -> SparseRows:
        """What any of the models has of each user, as places in these ascending ids."""
        if len(self.trained) == 1 and self.trained[0].items is items:
            return self.trained[0].seen
        rows, columns = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for own in self.trained:
            places = places_among(items, own.items)[own.seen.columns]
            rows.append(own.seen.entry_rows()[places >= 0])
            columns.append(places[places >= 0])
        return marked(np.concatenate(rows), np.concatenate(columns), len(self.users), len(items))


def held_out(
    models: Sequence[Recommender],
    dataset: Dataset,
    duplicates: Duplicates | None,
    *,
    include_seen: bool,
) -> HeldOut:
    """Collective. Repeats are merged, and values are taken, as training would do it."""
    group, users, items = dataset.group, dataset.users.local, dataset.items().gathered()
    events = dataset.events()
    for model in models:
        if (places_among(model.all_item_ids(), items) < 0).all():
            raise InputError(
                "the model knows none of the test's items; check --user-col and --item-col"
            )

    @cache
    def merged(rule: Duplicates) -> SparseRows:
        group.detail(f"Repeated test pairs follow the rule {rule}")
        rows, repeat = events.merged(group, rule)
        if rule == "error":
            refuse_repeat(users, dataset.items(), repeat)
        return rows

    raters = [model for model in models if model.explicit]
    others = [model for model in models if not model.explicit]
    ratings = merged(duplicates or _rule(raters, "last")) if raters else None
    if ratings is None or others:
        relevant = merged(duplicates or _rule(others, "sum"))
        liked = relevant.values > 0
        if NET in dataset.actions:
            liked &= dataset.events(NET).merged(group, "sum")[0].values > 0
        if misses := group.sum(np.count_nonzero(~liked)):
            group.detail(f"{misses:,} test pairs are dislikes or 0, and are no hits")
        relevant = relevant.where(liked)
    else:
        group.detail("The models predict ratings, so every rated test pair is a hit")
        relevant = ratings
    if not group.sum(len(relevant.columns)):
        raise InputError("every test pair is a dislike or 0, so a list has nothing to find")
    if raters and not dataset.has_values():
        group.say("The test rows have no ratings, so only the lists are scored")
        ratings = None

    active = np.flatnonzero((relevant if ratings is None else ratings).counts)
    users, relevant = users.gather(active), relevant.take(active)
    ratings = None if ratings is None else ratings.take(active)
    trained = [_trained(model, users) for model in models]
    for own in trained:
        show_unknown(group, "Unknown test users, who get popular items", users, own.users < 0)
        is_new = places_among(own.items, items) < 0
        show_unknown(group, "Unknown test items, which no list can hold", items, is_new)
    repeated = _in_training(group, trained, items, relevant)
    count = group.sum(np.count_nonzero(repeated))
    if not include_seen:
        relevant = relevant.where(~repeated)
        if ratings is not None:
            ratings = (
                ratings.where(~_in_training(group, trained, items, ratings)) if others else relevant
            )
    if not group.sum(len(relevant.columns)):
        raise InputError("every test pair is also in training; --include-seen would score them")
    if count:
        fate = "count" if include_seen else "are left out; --include-seen would score them"
        group.say(f"{count:,} test pairs are also in training, and {fate}")
    elif not models:
        group.say("Without a model to tell which test pairs are also in training, all count")
    ticks = None
    if ratings is not None and dataset.has_times() and any(map(uses_times, raters)):
        ticks = _latest(events, active[ratings.entry_rows()], ratings.columns)
    return HeldOut(group, users, items, relevant, ratings, trained, count, ticks)


def _latest(events: Events, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The time of the last event of each of these pairs."""
    cells = cell_keys(events.rows.entry_rows(), events.rows.columns)
    order = np.argsort(cells, kind="stable")
    wanted = cell_keys(rows, columns)
    return events.times[order[np.searchsorted(cells[order], wanted, "right") - 1]]


def _rule(models: Sequence[Recommender], usual: Duplicates) -> Duplicates:
    """The models' own way of merging, if they agree on one."""
    rules = {model.duplicates for model in models} - {"error"}
    return rules.pop() if len(rules) == 1 else usual


def _trained(model: Recommender, users: pl.Series) -> Trained:
    numbers = model.users.numbers(users)
    return Trained(numbers, model.all_item_ids(), model.seen_by(numbers))


def _in_training(
    group: Group, trained: list[Trained], items: pl.Series, pairs: SparseRows
) -> np.ndarray:
    found = np.zeros(len(pairs.columns), bool)
    for own in trained:
        numbers = places_among(own.items, items)[pairs.columns]
        found |= shared_entries(group.threads, replace(pairs, columns=numbers), own.seen)
    return found
