"""Brings each rank the other side's factor rows that its entries refer to."""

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


def is_routed(method: ExchangeMethod, ranks: int, routed: float, gathered: float) -> bool:
    """Whether to route, given how many rows would travel if routed and if gathered."""
    return ranks > 1 and (
        routed < ROUTED_SHARE * gathered if method == "auto" else method == "routed"
    )


class Exchange:
    """Planned once from a rank's rows, and run every half-step. Both are collective.

    Allgatherv gives every rank every row. The routed form sends only the rows that are needed, by
    Alltoallv. `rows` is the given matrix with its columns renumbered for the fetched table.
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
        if group.size == 1 or method == "allgather":
            return
        needed = np.zeros(columns.total, bool)
        grouping.mark(rows.columns, needed)
        foreign = np.count_nonzero(needed) - np.count_nonzero(needed[columns.start : columns.stop])
        if is_routed(method, group.size, group.sum(foreign), columns.total * (group.size - 1)):
            wanted = np.flatnonzero(needed).astype(np.int32)
            self._route = Route(group, columns, wanted)
            places = np.empty(columns.total, np.int32)
            places[wanted] = np.arange(len(wanted), dtype=np.int32)
            self.rows = replace(rows, columns=rows.columns.copy(), width=len(wanted))
            grouping.renumber(self.rows.columns, places)

    @property
    def method(self) -> str:
        return "allgather" if self._route is None else "routed"

    def fetch(self, local: np.ndarray) -> np.ndarray:
        """The table for `rows`, from each rank's own float32 block. The next fetch reuses it."""
        if self.group.size == 1:
            return local
        shape, table = (self.rows.width, *local.shape[1:]), self._tables.get(local.ndim)
        if table is None or table.shape != shape:
            table = self._tables[local.ndim] = aligned_zeros(*shape)
        if self._route is None:
            return self.group.allgatherv(local, self._columns, table)
        return self._route.array(local, table)
