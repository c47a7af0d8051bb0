"""How much each event counts, by its action and its age, for a model of one kind of feedback."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND, Batch
from alswr.data.distributing import EntryBlock
from alswr.data.events import Events
from alswr.data.lookup import joined_ids
from alswr.data.merging import union_of
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import PRIMARY, Dataset
from alswr.datasets.histories import Histories, NamedEvents
from alswr.datasets.moments import shown_moment
from alswr.errors import InputError
from alswr.parallel.partition import offsets

# An old event must not fade to 0, which would make its item one that the user never had.
_FAINTEST = np.float32(1e-20)


@dataclass(frozen=True)
class Weighting:
    """By default there is one action, and every event counts as its value says."""

    weights: dict[str, float] = field(default_factory=dict)
    hits: list[str] = field(default_factory=list)
    """The actions to recommend. Rows that name no action are of the first."""
    half_life: float | None = None
    """In seconds."""
    latest: int | None = None
    """The moment from which ages are counted."""

    @classmethod
    def of(
        cls, weights: dict[str, float], primary: str | int | None, half_life: float | None
    ) -> Weighting:
        """Unless one is named, the heaviest actions are the hits."""
        if primary is not None:
            return cls(weights, [str(primary)], half_life)
        heaviest = max(weights.values(), default=0)
        return cls(weights, sorted(n for n in weights if weights[n] == heaviest), half_life)

    @property
    def primary(self) -> str:
        return self.hits[0] if self.hits else PRIMARY

    def without_dropped(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A screen for `load_dataset`, so that ids with only such rows get no number."""
        dropped = [name for name, weight in self.weights.items() if not weight]
        for batch in batches:
            if dropped and "action" in batch.rows.columns:
                batch = replace(batch, rows=batch.rows.filter(~pl.col("action").is_in(dropped)))
            yield batch

    def as_of(self, dataset: Dataset) -> Weighting:
        """Collective. With the clock moved on to the dataset's latest event."""
        if self.half_life is None or not dataset.has_times():
            return self
        latest = dataset.extremes("time")[1]
        latest = latest if self.latest is None else max(latest, self.latest)
        dataset.group.say(f"Events fade with their age on {shown_moment(latest)}")
        return replace(self, latest=latest)

    def weighted(self, dataset: Dataset) -> Dataset:
        """Collective. All actions as one, with each value times its action's weight."""
        if not dataset.actions:
            raise InputError("every row has an action whose --weight is 0")
        if not self.weights and len(dataset.actions) == 1:
            return dataset
        return combined(dataset, self._weights_of(dataset.actions), self.primary)

    def of_hits(self, dataset: Dataset) -> Dataset | None:
        """Collective. Only the rows of the actions to recommend, if there are any."""
        if not self.weights:
            return dataset
        hits = [name for name in self.hits if name in dataset.actions]
        if len(hits) > 1:
            return combined(dataset, dict.fromkeys(hits, 1), self.primary)
        return replace(dataset, actions={self.primary: dataset.actions[hits[0]]}) if hits else None

    def aged(self, dataset: Dataset) -> Dataset:
        """One action's values after their decay. Rows without times are of the present."""
        if self.half_life is None or not dataset.has_times():
            return dataset

        def age(block: EntryBlock) -> None:
            block.fields["value"] = self.faded(_values(block), self.latest - block.fields["time"])

        entries = dataset.actions[dataset.primary]
        dataset.group.threads.map(age, entries.blocks)
        valued = replace(entries, fields=entries.fields | {"value"})
        return replace(dataset, actions={dataset.primary: valued})

    def faded(self, values: np.ndarray, ages: Any) -> np.ndarray:
        assert self.half_life is not None
        factors = np.exp2(np.asarray(ages / (-self.half_life * TICKS_PER_SECOND), np.float32))
        sizes = np.abs(values)
        return np.copysign(np.maximum(sizes * factors, np.minimum(sizes, _FAINTEST)), values)

    def histories(self, given: Histories) -> Histories:
        """The same for fresh histories. A user who has later events has a clock of their own."""
        if not (self.weights or self.half_life) or not given.actions:
            return given
        weights = self._weights_of(given.actions) if self.weights else {self.primary: 1}
        if weights.keys() != given.actions.keys():
            return given  # `History` says which action the model lacks
        parts = [(own, weights[name]) for name, own in sorted(given.actions.items())]
        rows = np.concatenate([own.events.rows.entry_rows() for own, _ in parts])
        values = np.concatenate([_scaled(own.events.rows.values, weight) for own, weight in parts])
        firsts = offsets([len(own.ids) for own, _ in parts]).tolist()
        columns = [own.events.rows.columns + n for (own, _), n in zip(parts, firsts, strict=False)]
        times = np.concatenate([self._moments(own.events) for own, _ in parts])
        if self.half_life is not None:
            clocks = np.full(len(given.users), self.latest, np.int64)
            np.maximum.at(clocks, rows[values != 0], times[values != 0])
            values = self.faded(values, (clocks[rows] - times).clip(0))
        order = np.lexsort((times, rows))
        ids = joined_ids([own.ids.to_frame("id") for own, _ in parts], "id").to_series()
        starts = offsets(np.bincount(rows, minlength=len(given.users)))
        events = Events(SparseRows(starts, np.concatenate(columns)[order], values[order], len(ids)))
        return given._replace(actions={self.primary: NamedEvents(events, ids, True)})

    def _moments(self, events: Events) -> np.ndarray:
        if len(events.times):
            return events.times
        return np.full(len(events.rows.columns), self.latest or 0, np.int64)

    def _weights_of(self, actions: Collection[str]) -> dict[str, float]:
        if missing := sorted(set(actions) - self.weights.keys()):
            raise InputError(
                f"these actions have no weight: {', '.join(map(repr, missing))}. Train with "
                "--weight NAME=X for each, where 0 drops an action and a negative X is a dislike"
            )
        return {name: self.weights[name] for name in actions}


def combined(dataset: Dataset, weights: Mapping[str, float], name: str) -> Dataset:
    """Collective. Some actions as one, on one dictionary of items. The dataset stays as it is."""
    group, actions = dataset.group, [dataset.actions[action] for action in sorted(weights)]
    sides = []
    for own in actions:
        counts, share = np.zeros(own.items.total, np.int64), own.items.partition
        for block in own.blocks:
            counts += np.bincount(block.fields["column"], minlength=len(counts))
        sides.append((own.items, group.sum(counts)[share.own]))
    items, numbers = union_of(group, sides)
    blocks = []
    for place, (action, own) in enumerate(zip(sorted(weights), actions, strict=True)):
        renumbered = group.allgatherv(numbers[place], own.items.partition)
        for block in own.blocks:
            fields = {**block.fields, "column": renumbered[block.fields["column"]]}
            fields["value"] = _scaled(_values(block), weights[action])
            # One action after another, so that sums do not depend on where the batches end.
            blocks.append(EntryBlock((place, *block.order), block.rows, fields))
    whole = replace(actions[0], items=items, blocks=blocks, fields=actions[0].fields | {"value"})
    return replace(dataset, actions={name: whole})


def _values(block: EntryBlock) -> np.ndarray:
    values = block.fields.get("value")
    return np.ones(len(block.rows), np.float32) if values is None else values


def _scaled(values: np.ndarray, weight: float) -> np.ndarray:
    """A dislike whose value is negative too, such as a return of -2 pieces, stays a dislike."""
    return (np.abs(values) if weight < 0 else values) * np.float32(weight)
