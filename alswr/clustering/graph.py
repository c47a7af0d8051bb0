"""The undirected graph that spectral clustering cuts. Each rank holds its own nodes' edges."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alswr.clustering.points import Points
from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.data.merging import union_of
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.labeled_rows import LabeledRows
from alswr.errors import InputError
from alswr.neighbors.dense import dense_neighbors
from alswr.neighbors.options import NeighborOptions
from alswr.neighbors.sparse import sparse_neighbors
from alswr.parallel.partition import offsets

# Up to so many dimensions a tree finds neighbours sooner than all pairs can be scored.
_TREE_WIDTH = 6


@dataclass(frozen=True)
class Graph:
    ids: Ids
    edges: SparseRows

    @classmethod
    def of(cls, ids: Ids, arcs: SparseRows) -> Graph:
        """Collective. An edge weighs the mean of its two arcs. Loops are dropped."""
        shards = ids.partition
        arcs = arcs.where((arcs.columns != arcs.entry_rows(shards.start)) & (arcs.values > 0))
        back = transpose(ids.group, arcs, shards, shards)
        return cls(ids, from_scipy(to_scipy(arcs) / 2 + to_scipy(back) / 2))

    def components(self) -> np.ndarray:
        """Collective. Every node's component, on every rank. Larger ones have lower numbers."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        group, total = self.ids.group, self.ids.total

        def roots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            links = coo_array((np.ones(len(left), bool), (left, right)), (total, total))
            labels = connected_components(links, directed=False)[1]
            return np.unique(labels, return_index=True)[1][labels]

        found = roots(self.edges.entry_rows(self.ids.partition.start), self.edges.columns)
        if group.size > 1:  # a forest of each rank's edges joins what they do
            joined = np.flatnonzero(found != np.arange(total))
            found = roots(group.allgatherv(joined), group.allgatherv(found[joined]))
        sizes = np.bincount(found, minlength=total)
        return np.argsort(np.argsort(-sizes, kind="stable"))[found].astype(np.int32)


def neighbor_graph(ids: Ids, points: Points, count: int, measure: Any) -> Graph:
    """Collective. Each row has an arc of weight 1 to each of its nearest rows."""
    group, rows, count = points.group, points.rows, min(count, max(ids.total - 1, 1))
    if isinstance(rows, SparseRows):
        options = NeighborOptions(top=count, measure=measure)
        nearest = sparse_neighbors(group, rows, options).best_first()[0]
    elif points.width <= _TREE_WIDTH and points.mass == ids.total > 1:
        group.detail("With so few columns, a k-d tree finds the neighbours")
        nearest = _by_tree(points, count)
    else:
        nearest = dense_neighbors(group, rows, count, measure).best_first()[0]
    nearest = np.sort(nearest).astype(np.int32)
    columns = nearest[taken := nearest >= 0]
    ones = np.ones(len(columns), np.float32)
    return Graph.of(ids, SparseRows(offsets(taken.sum(1)), columns, ones, ids.total))


def given_graph(pairs: LabeledRows) -> Graph:
    """Collective. From rows and columns that name the same nodes."""
    rows, starts, ends, group = pairs.rows, pairs.ids, pairs.columns, pairs.ids.group
    assert isinstance(rows, SparseRows) and ends is not None
    bad = np.flatnonzero(~((rows.values >= 0) & (rows.values < np.inf)))[:1]
    end = ends.names(rows.columns[bad])
    with group.agreed():
        if len(bad):
            start = starts.local[int(rows.starts.searchsorted(bad[0], "right")) - 1]
            raise InputError(
                f"the edge from {start} to {end[0]} weighs {rows.values[bad[0]]:g}, and a graph's "
                "weights must be 0 or more; leave such pairs out",
                verbatim=[start, end[0]],
            )
    sides = [(starts, rows.counts), (ends, np.zeros(len(ends.local), np.int64))]
    ids, (row_numbers, column_numbers) = union_of(group, sides)
    columns = group.allgatherv(column_numbers)[rows.columns]
    rows = from_scipy(to_scipy(replace(rows, columns=columns, width=ids.total)).copy())
    places = np.full(ids.total, -1)
    places[group.allgatherv(row_numbers)] = np.arange(starts.total)
    has_arcs = (own := places[ids.partition.own]) >= 0
    arcs = fetch_rows(group, starts.partition, rows, own[has_arcs])
    return Graph.of(ids, replace(arcs, starts=arcs.starts[offsets(has_arcs)]))


def _by_tree(points: Points, count: int) -> np.ndarray:
    from scipy.spatial import KDTree

    group, shards = points.group, points.shards
    tree = KDTree(group.allgatherv(points.rows, shards), balanced_tree=False)
    # In the tree's own order, each query finds its leaves in the cache.
    order = tree.indices[(tree.indices >= shards.start) & (tree.indices < shards.stop)]
    found = tree.query(tree.data[order], count + 1, workers=group.threads.count)[1]
    is_own = found == order[:, None]
    is_own[:, -1] |= ~is_own.any(1)  # its equals may have crowded it out
    nearest = np.empty((len(order), count), np.int32)
    nearest[order - shards.start] = found[~is_own].reshape(-1, count)
    return nearest
