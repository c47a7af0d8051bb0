"""Brings each rank the other side's factor rows that its entries refer to."""

import math
from dataclasses import replace

import numpy as np

from alswr.data.options import ExchangeMethod
from alswr.data.routing import Route
from alswr.data.sparse import SparseRows
from alswr.kernels import grouping
from alswr.kernels.shape import aligned_zeros
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

# Routing packs each row before it sends it, so it must save a good part of the bytes to pay.
ROUTED_SHARE = 0.7
_PACKED_BYTES = 1 << 23


def is_routed(method: ExchangeMethod, ranks: int, routed: float, gathered: float) -> bool:
    """Whether to route, given how many rows would travel if routed and if gathered."""
    if ranks == 1 or method == "allgather":
        return False
    return method == "routed" or routed < ROUTED_SHARE * gathered


class Exchange:
    """Planned once from a rank's rows, and run every half-step. All that is collective.

    Allgatherv gives every rank every row. The routed form sends only the rows that are needed.
    `rows` is the given matrix with its columns renumbered for the fetched table.
    """

    def __init__(
        self,
        group: Group,
        rows: SparseRows,
        columns: Partition,
        method: ExchangeMethod = "auto",
    ) -> None:
        self.group, self.rows, self._columns = group, rows, columns
        self._route: Route | None = None
        self._tables: dict[int, np.ndarray] = {}  # one for vectors, and one for biases
        if group.size > 1 and method != "allgather":
            self._plan_route(method)
        self.fetched_rows = group.sum(self.rows.width)
        """The rows in all ranks' tables together."""

    @property
    def method(self) -> str:
        return "allgather" if self._route is None else "routed"

    def table_for(self, local: np.ndarray) -> np.ndarray:
        """Where rows like these arrive. It does not communicate."""
        shape, table = (self.rows.width, *local.shape[1:]), self._tables.get(local.ndim)
        if table is None or table.shape != shape:
            table = self._tables[local.ndim] = aligned_zeros(*shape)
        return table

    def fetch(self, local: np.ndarray) -> np.ndarray:
        """The table for `rows`, from each rank's own float32 block. The next fetch reuses it."""
        if self.group.size == 1:
            return local
        if self._route is None:
            return self.group.allgatherv(local, self._columns, self.table_for(local))
        # Routed rows are packed, so going piece by piece bounds the copies.
        sent_bytes = self.fetched_rows * local.itemsize * math.prod(local.shape[1:])
        pieces = 1 + sent_bytes // (self.group.size * _PACKED_BYTES)
        for piece in range(pieces):
            self.fetch_piece(local, piece, pieces)
        return self.table_for(local)

    def fetch_piece(self, local: np.ndarray, piece: int, pieces: int) -> None:
        """Fill the table's rows that lie in this one of the even pieces of each rank's block."""
        table, route, ranks = self.table_for(local), self._route, self.group.size
        edges = self._columns.counts * np.array([[piece], [piece + 1]]) // pieces
        own, places = edges[:, self.group.rank], edges + self._columns.bounds[:-1]
        if route is None:
            outgoing = [local[slice(*own)]] * ranks
        else:
            asked = np.split(route.sent_rows, np.cumsum(route.sending)[:-1])
            own = own.astype(np.int32)
            outgoing = [local.take(rows[slice(*rows.searchsorted(own))], axis=0) for rows in asked]
            places = self._wanted.searchsorted(places.astype(np.int32))
        self.group.swap(outgoing, [table[start:stop] for start, stop in places.T])

    def _plan_route(self, method: ExchangeMethod) -> None:
        group, rows, columns = self.group, self.rows, self._columns
        is_sparse = 16 * len(rows.columns) < columns.total  # then tables of all rows cost more
        if is_sparse:
            wanted = np.unique(rows.columns)
        else:
            needed = np.zeros(columns.total, bool)
            grouping.mark(rows.columns, needed)
            wanted = np.flatnonzero(needed).astype(np.int32)
        foreign = len(wanted) - np.diff(wanted.searchsorted([columns.start, columns.stop])).item()
        if not is_routed(method, group.size, group.sum(foreign), columns.total * (group.size - 1)):
            return
        self._route, self._wanted = Route(group, columns, wanted), wanted
        if is_sparse:
            renumbered = wanted.searchsorted(rows.columns).astype(np.int32)
        else:
            places, renumbered = np.empty(columns.total, np.int32), rows.columns.copy()
            places[wanted] = np.arange(len(wanted), dtype=np.int32)
            grouping.renumber(renumbered, places)
        self.rows = replace(rows, columns=renumbered, width=len(wanted))
