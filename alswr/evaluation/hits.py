"""Which of a test's actions count as hits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from alswr.datasets.dataset import PRIMARY, Dataset, load_dataset
from alswr.datasets.primary import primary_among
from alswr.datasets.weighting import combined
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.models.base import Model
from alswr.parallel.group import Group

NET = "net"
"""The same pairs as the hits, with the weighted values of all actions, dislikes included."""


def load_hits(
    group: Group, models: Sequence[Model], data: Any, reading: ReadOptions, given: str | int | None
) -> Dataset:
    """Collective. The test rows of the action that --primary names, or else of the models' own."""
    readers = [model for model in models if model.action_col] or models
    known = readers[0].known() if readers else Known()
    if given is not None:  # then a column of actions needs no naming
        known = replace(known, action_col=known.action_col or "action")
    dataset = load_dataset(group, data, reading, needs_primary=False, known=known)
    if list(dataset.actions) == [PRIMARY] and given in (None, *(own.primary for own in models)):
        return dataset
    hits = _hits(dataset, models, given)
    group.say(f"The test rows of {' and '.join(map(repr, hits))} count as hits")
    weights = next((own.weighting.weights for own in models if own.weighting.weights), {})
    weights = {name: weights.get(name, 0) for name in dataset.actions}
    if len(hits) == 1 and min(weights.values()) >= 0:
        return replace(dataset, actions={PRIMARY: dataset.actions[hits[0]]})
    found = combined(dataset, {name: float(name in hits) for name in weights}, PRIMARY)
    if min(weights.values()) >= 0:
        return found
    return replace(found, actions=found.actions | combined(dataset, weights, NET).actions)


def _hits(dataset: Dataset, models: Sequence[Model], given: str | int | None) -> list[str]:
    own = {tuple(model.weighting.hits or [model.primary]) for model in models} - {(PRIMARY,)}
    if given is not None or not own:
        return [primary_among(dataset.group, dataset.actions, given)]
    if len(own) > 1:
        names = " and ".join(sorted({name for hits in own for name in hits}))
        raise InputError(f"the models recommend {names}; choose one with --primary")
    hits = own.pop()
    present = [name for name in hits if name in dataset.actions]
    return present or [primary_among(dataset.group, dataset.actions, hits[0])]
