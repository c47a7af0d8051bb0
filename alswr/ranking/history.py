"""Fresh interactions, put in a model's item numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.building import refuse_repeat
from alswr.data.cells import cell_keys, holds
from alswr.data.events import Events
from alswr.data.ids import Ids
from alswr.data.options import Duplicates
from alswr.data.sparse import SparseRows
from alswr.datasets.histories import Histories
from alswr.errors import InputError
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets


@dataclass(frozen=True)
class History:
    """This rank's share of the users, with a row each in every action of the model.

    Items that the model does not know are dropped.
    """

    users: pl.Series
    rows: dict[str, SparseRows]
    """With repeated pairs merged."""
    events: dict[str, Events]
    unknown: dict[str, tuple[pl.Series, np.ndarray]] = field(default_factory=dict)
    """For each action that was given, this rank's ids, and a mask of those that were dropped."""

    @classmethod
    def of(
        cls, given: Histories, actions: Mapping[str, Ids], duplicates: Duplicates, *, explicit: bool
    ) -> History:
        """Collective. `actions` has the model's ids of each action."""
        if unknown := [name for name in given.actions if name not in actions]:
            known = ", ".join(actions)
            raise InputError(f"the history has the action {unknown[0]!r}; the model knows {known}")
        history = cls(given.users, {}, {})
        for name, items in actions.items():
            if name not in given.actions:
                history.rows[name] = SparseRows.empty(len(given.users), items.total)
                history.events[name] = Events(history.rows[name])
                continue
            events, ids, has_values = given.actions[name]
            if explicit and not all(items.group.gather_all(has_values)):
                raise InputError("the model was trained on ratings, so a history needs ratings too")
            numbers = items.numbers(ids)
            history.unknown[name] = ids, numbers < 0
            events = events.renumbered(numbers, items.total)
            counts = events.rows.columns >= 0
            if not explicit:  # unless it is a rating, 0 is no interaction
                counts &= events.rows.values != 0
            repeat = history.put(items.group, name, events.where(counts), duplicates, explicit)
            if duplicates == "error":
                refuse_repeat(given.users, items, repeat)
        return history

    def put(
        self, group: Group, action: str, events: Events, duplicates: Duplicates, explicit: bool
    ) -> tuple[int, int] | None:
        """Sets an action's events and rows, and gives the first repeated (row, column)."""
        rows, repeat = events.merged(group, duplicates)
        if not (explicit or rows.values.all()):  # as in training, a whole return leaves no trace
            rows = rows.where(rows.values != 0)
            events = events.where(holds(rows, events.rows.entry_rows(), events.rows.columns))
        self.events[action], self.rows[action] = events, rows
        return repeat

    def latest(self, action: str, count: int) -> SparseRows:
        """The entries of each user's `count` most recent items. 0 keeps them all."""
        rows, events = self.rows[action], self.events[action].rows
        if not count or rows.counts.max(initial=0) <= count:
            return rows
        # Distinct cells come in the order of the merged entries.
        cells = cell_keys(events.entry_rows(), events.columns)
        last_places = len(cells) - 1 - np.unique(cells[::-1], return_index=True)[1]
        is_last = np.zeros(len(cells), bool)
        is_last[last_places] = True
        before = offsets(is_last)
        return rows.where(
            np.repeat(before[events.starts[1:]], rows.counts) - before[last_places] <= count
        )

    def has_items(self) -> np.ndarray:
        before: Any = sum(rows.starts for rows in self.rows.values())
        return before[1:] > before[:-1]

    def where(self, keep: np.ndarray) -> History:
        """Without some users whose rows are all empty."""

        def shorter(rows: SparseRows) -> SparseRows:
            return replace(rows, starts=rows.starts[np.append(True, keep)])

        rows = {name: shorter(own) for name, own in self.rows.items()}
        events = {name: replace(own, rows=shorter(own.rows)) for name, own in self.events.items()}
        return History(self.users.filter(keep), rows, events)
