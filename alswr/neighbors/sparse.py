"""Exact nearest neighbours among sparse rows."""

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.topk import Lists
from alswr.neighbors.crowded import lists_around_crowded_columns
from alswr.neighbors.cyclic import CyclicRows
from alswr.neighbors.measures import measure_rows
from alswr.neighbors.options import NeighborOptions
from alswr.neighbors.product import Product
from alswr.parallel.group import Group


def sparse_neighbors(group: Group, rows: SparseRows, options: NeighborOptions) -> Lists:
    """Collective. For each of this rank's rows the best other rows, by number over all ranks."""
    table, mine = _cyclic(group, rows, options), group.partition(len(rows))
    own = mine.own_numbers()
    return lists_around_crowded_columns(Product(table, table, options), options, own)


def neighbors_among(
    group: Group,
    rows: SparseRows,
    against: SparseRows,
    options: NeighborOptions,
    own: np.ndarray | None = None,
) -> Lists:
    """Collective. For each of this rank's rows another table's best rows, but not its `own`."""
    product = Product(_cyclic(group, rows, options), _cyclic(group, against, options), options, own)
    return lists_around_crowded_columns(product, options, own)


def mutual_neighbors(
    group: Group, left: SparseRows, right: SparseRows, options: NeighborOptions
) -> tuple[Lists, Lists]:
    """Collective. Each table's best rows of the other, from one product."""
    product = Product(_cyclic(group, left, options), _cyclic(group, right, options), options)
    forward, backward = product.run(both_ways=True)
    return product.queries.returned(forward), product.candidates.returned(backward)


def _cyclic(group: Group, rows: SparseRows, options: NeighborOptions) -> CyclicRows:
    return CyclicRows.of(group, measure_rows(group, rows, options.measure))
