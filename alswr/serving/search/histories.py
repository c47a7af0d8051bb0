"""Histories as a query needs them: ids as text, with no model to number them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from alswr.data.batch import in_input_order
from alswr.data.ids import number_ids
from alswr.data.routing import split_frame
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets
from alswr.ranking.history import are_by_user, flat_histories, users_of_dicts

UserEvents = dict[str, dict[str, float]]
"""One user's ids in each action, the latest first, with their values. No value is 0."""


@dataclass(frozen=True)
class Histories:
    """This rank's share of the users."""

    users: pl.Series
    actions: dict[str, tuple[np.ndarray, pl.Series, np.ndarray]]
    """Where each user's events start, and all the ids and values, the earliest first."""

    @classmethod
    def read(cls, group: Group, sources: Mapping[str, Any], reading: ReadOptions) -> "Histories":
        """Collective. With no source there is one user, who has no name and no events."""
        if not sources:
            return cls(pl.Series("user", [None] * group.is_root, pl.String), {})
        if not are_by_user(sources):
            return cls._from_inputs(group, sources, reading)
        keys, users = users_of_dicts(group, sources)
        with group.agreed():
            actions = {
                name: flat_histories([source.get(key, ()) for key in keys])
                for name, source in sources.items()
            }
        return cls(users, actions)

    @classmethod
    def _from_inputs(
        cls, group: Group, sources: Mapping[str, Any], reading: ReadOptions
    ) -> "Histories":
        events = pl.concat(_tables(group, sources, reading), how="vertical_relaxed")
        names = sorted(set(chain(*group.gather_all(events["action"].unique().to_list()))))
        users, numbers = number_ids(group, events["user"], np.ones(len(events)))
        events = events.with_columns(user=numbers).sort("user")
        sending = np.diff(events["user"].search_sorted(users.partition.bounds, "left"))
        events = pl.concat(exchange_frames(group, split_frame(events, sending)))
        events = events.sort("user", "time", "row")
        actions = {}
        for name in names:
            own = events.filter(action=name)
            rows = own["user"].to_numpy() - users.partition.start
            starts = offsets(np.bincount(rows, minlength=len(users.local)))
            actions[name] = starts, own["item"], own["value"].to_numpy()
        return cls(users.local, actions)

    def events(self, row: int) -> UserEvents:
        found = {}
        for name, (starts, ids, values) in self.actions.items():
            start, stop = starts[row : row + 2].tolist()
            own = ids.slice(start, stop - start).to_list()
            found[name] = _latest(map(str, own[::-1]), values[start:stop][::-1].tolist())
        return found


def _latest(ids: Iterable[str], values: list[float]) -> dict[str, float]:
    latest: dict[str, float] = {}
    for item, value in zip(ids, values, strict=True):
        if value:
            latest.setdefault(item, value)
    return latest


def _tables(
    group: Group, sources: Mapping[str, Any], reading: ReadOptions
) -> Iterator[pl.DataFrame]:
    """Collective. Each input's rows, in the same columns."""
    for name, source in sources.items():
        absent = {"action": pl.lit(name), "value": pl.lit(1.0), "time": pl.lit(0, pl.Int64)}
        batches = read_ratings(group, source, reading)
        table = in_input_order(group, batches, ["user", "item", *absent])
        yield table.select(
            pl.col("user", "item").cast(pl.String),
            *(n if n in table.columns else usual.alias(n) for n, usual in absent.items()),
            row=pl.int_range(pl.len()) + group.partition(len(table)).start,
        )
