"""Which of a test's actions count as hits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from alswr.datasets.dataset import PRIMARY, Dataset, load_dataset
from alswr.datasets.primary import primary_among
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.models.base import Model
from alswr.parallel.group import Group


def load_hits(
    group: Group, models: Sequence[Model], data: Any, reading: ReadOptions, given: str | int | None
) -> Dataset:
    """Collective. The test rows of the action that --primary names, or else of the models' own."""
    dataset = load_dataset(group, data, reading, needs_primary=False)
    if list(dataset.actions) == [PRIMARY] and given in (None, *(own.primary for own in models)):
        return dataset
    own = sorted({model.primary for model in models} - {PRIMARY})
    if given is None and len(own) > 1:
        raise InputError(f"the models recommend {' and '.join(own)}; choose one with --primary")
    primary = primary_among(group, dataset.actions, own[0] if given is None and own else given)
    group.say(f"The test rows of the action {primary!r} count as hits")
    return replace(dataset, actions={primary: dataset.actions[primary]})
