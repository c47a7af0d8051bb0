"""Spectral clustering as Ng, Jordan and Weiss describe it, for graphs of any number of components.

Each node becomes its row of the leading eigenvectors of D^-½·W·D^-½, scaled to length 1, and
k-means clusters those rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from alswr.clustering.coarsening import coarsened
from alswr.clustering.graph import Graph
from alswr.clustering.kmeans import Assigned, Found, assigned, check_count, kmeans, weighted_points
from alswr.clustering.lloyd import ClusterSums
from alswr.clustering.options import ClusterOptions
from alswr.clustering.points import Points
from alswr.data.conversions import from_scipy, to_scipy
from alswr.kernels.shape import padded
from alswr.linalg import tall
from alswr.linalg.chebyshev import leading_eigenvectors
from alswr.linalg.rows import unit_rows
from alswr.parallel.group import Group

_CRUMB = 0.1
"""A component under this share of an average cluster is too small to be a cluster."""
_BLOCK_STEP, _NODES_PER_VECTOR = 16, 200


def spectral(
    graph: Graph, count: int, options: ClusterOptions, points: Points | None
) -> tuple[Found, Assigned]:
    """Collective. `points` are the rows that the graph was made from, if it was."""
    ids, group = graph.ids, graph.ids.group
    check_count(count, ids.total, "nodes")
    components, own = graph.components(), ids.partition.own
    sizes = np.bincount(components)
    used = int(np.count_nonzero(sizes >= _CRUMB * ids.total / count))
    if used >= count or len(sizes) == count or sizes[:used].sum() < count:
        used = count
    is_used = components[own] < used
    if used == count:
        values, iterations, labels = np.ones(count), 0, components[own].copy()
        embedding = (labels[:, None] == np.arange(count)).astype(np.float32)
        squares = 1.0 - is_used
    else:
        values, vectors = _eigenvectors(graph, components, used, count, options.seed)
        embedding = unit_rows(vectors[own, :count])
        embedded = weighted_points(group, embedding, is_used.astype(np.int64))
        best = kmeans(embedded, count, replace(options, measure=None))
        iterations, labels, squares = best.iterations, best.labels, best.squares
    labels[~is_used] = -1
    if len(sizes) > 1:
        group.say(f"The graph has {len(sizes):,} components, of up to {sizes[0]:,} nodes")
    if len(sizes) > used:
        joins = "the cluster that is nearest" if points is not None else "the smallest cluster"
        group.say(f"Each of the {len(sizes) - used:,} smallest joins {joins}")
        homes = _homes(graph, components[own], labels, (len(sizes), count), points)
        labels = np.where(is_used, labels, homes[components[own]]).astype(np.int32)
    centroids = None if points is None else points.matrix(_means(points, labels, count))
    facts = {"components": len(sizes), "eigenvalues": np.minimum(values, 1).tolist()}
    rows = embedding if points is None else points.rows
    part = Assigned(ids.as_given(ids.local), rows, labels, squares)
    return Found(count, iterations, centroids, facts), part


def _eigenvectors(
    graph: Graph, components: np.ndarray, used: int, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Collective. Of the `used` largest components, each of which has one with the value 1."""
    from scipy.sparse import csr_array

    shards, edges = graph.ids.partition, to_scipy(graph.edges)
    lonely = np.flatnonzero(graph.edges.counts == 0)
    loops = csr_array((np.ones(len(lonely)), (lonely, lonely + shards.start)), edges.shape)
    return _solved(graph.ids.group, edges.astype(np.float64) + loops, components, used, count, seed)


def _solved(
    group: Group, edges: Any, components: np.ndarray, used: int, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Collective. For this rank's rows as CSR, none of them empty. It uses them up."""
    shards, is_used = group.partition(edges.shape[0]), components < used
    roots = np.sqrt(group.allgatherv(edges.sum(1), shards))
    width = min(padded(count + count // 4 + 4, _BLOCK_STEP), int(is_used.sum()))
    start = tall.noise(0, shards.total, width, seed)
    if is_used.sum() > _NODES_PER_VECTOR * width and (coarse := coarsened(group, shards, edges)):
        merged, smaller = coarse
        homes, sizes = np.empty(smaller.shape[0], np.int32), np.sqrt(smaller.sum(1))
        homes[merged] = components
        group.detail(f"Starting from the eigenvectors of {len(homes):,} merged nodes")
        found = _solved(group.alone(), smaller, homes, used, count, seed)[1]
        np.multiply(found[merged], (roots / sizes[merged]).astype(np.float32)[:, None], out=start)
    else:
        start[:, :used] = (components[:, None] == np.arange(used)) * (roots / roots.max())[:, None]
    start[~is_used], scales = 0, is_used / roots
    edges.data *= np.repeat(scales[shards.own], np.diff(edges.indptr))
    edges.data *= scales[edges.indices]
    return leading_eigenvectors(group, from_scipy(edges), start, count, seed)


def _means(points: Points, labels: np.ndarray, count: int) -> object:
    totals = ClusterSums(points, count)
    totals.follow(labels)
    return totals.means()


def _homes(
    graph: Graph,
    components: np.ndarray,
    labels: np.ndarray,
    shape: tuple[int, int],
    points: Points | None,
) -> np.ndarray:
    """Collective. A cluster for each component whose nodes have none: that which most are near."""
    group, is_left = graph.ids.group, labels < 0
    if points is None:
        sizes = group.sum(np.bincount(labels[~is_left], minlength=shape[1]))
        return np.full(shape[0], sizes.argmin())
    nearest = assigned(points, _means(points, labels, shape[1])).labels
    cells = group.allgatherv(components[is_left].astype(np.int64) * shape[1] + nearest[is_left])
    cells, votes = np.unique(cells, return_counts=True)
    voters, wanted = np.divmod(cells, shape[1])
    order = np.lexsort((-votes, voters))
    voters, firsts = np.unique(voters[order], return_index=True)
    homes = np.zeros(shape[0], np.int32)
    homes[voters] = wanted[order[firsts]]
    return homes
