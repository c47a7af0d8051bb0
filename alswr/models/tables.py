"""A model's state as attributes and sharded tables, which its file and its pickle both hold."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from alswr.data.entry_times import EntryTimes
from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition
from alswr.ranking.interactions import Interactions
from alswr.ranking.recent import Recent

Shard = np.ndarray | Ids | SparseRows


class State(NamedTuple):
    attributes: dict[str, Any]
    """Numbers, texts, and anything that JSON holds. None is left out."""
    tables: dict[str, Shard]
    """This rank's rows of each."""


class Tables(Protocol):
    """Gives a `State` back, sharded for the present ranks. Its reading methods are collective."""

    group: Group
    only_factors: bool
    """The one answer that is wanted needs no seen items, which are most of a model of factors."""
    skips_times: bool
    """The model will be neither saved nor added to, so it need not know when items were seen."""

    def __contains__(self, name: str) -> bool: ...

    def attribute(self, name: str) -> Any:
        """A number or a text."""

    def nested(self, name: str) -> Any:
        """An attribute that was a list or a dict."""

    def ids(self, name: str) -> Ids:
        """A dictionary, whose partition the tables with a row for each id then take."""

    def rows(
        self,
        name: str,
        partition: Partition,
        out: np.ndarray | None = None,
        row_shape: tuple[int, ...] | None = None,
    ) -> np.ndarray:
        """This rank's rows of a dense table. `out` may be wider than the table.

        A table whose rows have another shape than a given `row_shape` is refused as damaged.
        """

    def sparse(self, name: str, partition: Partition, width: int) -> SparseRows:
        """This rank's rows of a sparse table."""


class HeldTables:
    """`Tables` in memory, for the ranks that they came from. They can be pickled and copied."""

    only_factors = skips_times = False
    group: Group

    def __init__(self, state: State) -> None:
        self._held: dict[str, Any] = {k: v for k, v in state.attributes.items() if v is not None}
        for name, shard in state.tables.items():
            if isinstance(shard, Ids):  # as plain Python, which a forked worker can unpickle
                is_text = shard.local.dtype == pl.String
                ids = shard.local.to_list() if is_text else shard.local.to_numpy()
                self._held[name] = ids, shard.given_type
            else:
                self._held[name] = shard

    def __contains__(self, name: str) -> bool:
        return name in self._held

    def attribute(self, name: str) -> Any:
        return self._held[name]

    nested = attribute

    def ids(self, name: str) -> Ids:
        ids, given_type = self._held[name]
        local = pl.Series(ids, dtype=pl.String if isinstance(ids, list) else pl.Int64)
        return replace(Ids.from_shards(self.group, local), given_type=given_type)

    def rows(
        self,
        name: str,
        partition: Partition,
        out: np.ndarray | None = None,
        row_shape: tuple[int, ...] | None = None,
    ) -> np.ndarray:
        if out is None:
            return self._held[name]
        out[:, : self._held[name].shape[1]] = self._held[name]
        return out

    def sparse(self, name: str, partition: Partition, width: int) -> SparseRows:
        return self._held[name]


def read_interactions(tables: Tables) -> Interactions:
    """Collective. The part of a model that `Model.state` saves for every kind."""
    users, items = tables.ids("users/id"), tables.ids("items/id")
    if tables.only_factors:
        seen = SparseRows.empty(users.partition.size, items.total)
    else:
        seen = tables.sparse("seen", users.partition, items.total)
    if "items/popularity" not in tables:  # as in the first cooccurrence models
        return Interactions.of(users, items, seen, explicit=tables.attribute("votes") == "mean")
    popularity, recent = tables.rows("items/popularity", items.partition, row_shape=()), None
    if "items/recent" in tables:
        counts = tables.rows("items/recent", items.partition, row_shape=())
        recent = Recent(counts, tuple(tables.nested("recent_window")))
    return Interactions(users, items, seen, popularity, recent)


def with_times(state: State, times: EntryTimes | None) -> State:
    """The state, and the times of its `seen` entries."""
    if times is None:
        return state
    scale = {"zero": times.zero, "unit": times.unit}
    # They go first, so that damage to a file's end hits what every command reads.
    return State(state.attributes | {"times": scale}, {"seen/times": times.steps, **state.tables})


def read_times(tables: Tables, seen: SparseRows) -> EntryTimes | None:
    """Collective. What `with_times` added."""
    if tables.skips_times or "times" not in tables:
        return None
    steps = tables.rows("seen/times", tables.group.partition(len(seen.columns)), row_shape=())
    return EntryTimes(steps, **tables.nested("times"))
