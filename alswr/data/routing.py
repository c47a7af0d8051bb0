"""Fetches rows of a sharded table from the ranks that own them."""

from typing import Any

import numpy as np
import polars as pl

from alswr.data.sparse import SparseRows
from alswr.parallel.compact import alltoallv_compact
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets


class Route:
    """A transfer that is planned once and run often. Creating and running it are collective."""

    def __init__(self, group: Group, partition: Partition, wanted: np.ndarray) -> None:
        """`wanted` holds ascending global row numbers, and rows arrive in that order."""
        self.group = group
        self.receiving = np.diff(np.searchsorted(wanted, partition.bounds))
        self.sending = group.alltoall(self.receiving)
        asked = group.alltoallv(wanted.astype(np.int32), self.receiving, self.sending)
        self.sent_rows = asked - np.int32(partition.start)

    def array(self, local: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        outgoing = local.take(self.sent_rows, axis=0)
        return self.group.alltoallv(outgoing, self.sending, self.receiving, out)

    def series(self, local: pl.Series) -> pl.Series:
        outgoing = split_frame(local.gather(self.sent_rows).to_frame(), self.sending)
        return pl.concat(exchange_frames(self.group, outgoing)).to_series()

    def sparse(self, local: SparseRows) -> SparseRows:
        rows = local.take(self.sent_rows)
        starts = offsets(self.group.alltoallv(rows.counts, self.sending, self.receiving))
        sending = np.diff(rows.starts[offsets(self.sending)])
        receiving = np.diff(starts[offsets(self.receiving)])
        columns = alltoallv_compact(self.group, rows.columns, sending, receiving)
        values = alltoallv_compact(self.group, rows.values, sending, receiving)
        return SparseRows(starts, columns, values, local.width)


class UnorderedRoute:
    """A `Route` for dense rows that are wanted in any order."""

    def __init__(self, group: Group, partition: Partition, wanted: np.ndarray) -> None:
        ascending, self._places = np.unique(wanted, return_inverse=True)
        self._route = Route(group, partition, ascending)

    def array(self, local: np.ndarray) -> np.ndarray:
        return self._route.array(local).take(self._places, axis=0)


def fetch_rows[Sharded: (np.ndarray, pl.Series, SparseRows)](
    group: Group, partition: Partition, local: Sharded, numbers: np.ndarray
) -> Sharded:
    """Collective. The rows with these global numbers, which may repeat and come in any order."""
    table: Any = local
    if group.size > 1:
        wanted, numbers = np.unique(numbers, return_inverse=True)
        route = Route(group, partition, wanted)
        if isinstance(local, SparseRows):
            table = route.sparse(local)
        else:
            table = route.series(local) if isinstance(local, pl.Series) else route.array(local)
    if isinstance(local, SparseRows):
        return table.take(numbers)
    return table.gather(numbers) if isinstance(local, pl.Series) else table.take(numbers, axis=0)


def split_frame(frame: pl.DataFrame, counts: np.ndarray) -> list[pl.DataFrame]:
    """Consecutive slices of these lengths."""
    return [frame.slice(*span) for span in zip(offsets(counts), counts, strict=False)]
