"""Streaming k-means: one pass into a weighted sketch, and ball k-means on the sketch.

Each block of rows becomes some weighted means, and a tree merges those. Blocks and tree are fixed
by the source alone, so the ranks that share the blocks out cannot change the sketch.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from alswr import progress
from alswr.clustering.kmeans import (
    Assigned,
    Found,
    assigned,
    kmeans,
    points_of,
    weighted_points,
)
from alswr.clustering.lloyd import ClusterSums
from alswr.clustering.options import ClusterOptions
from alswr.clustering.points import Centroids, Points
from alswr.clustering.seeding import cover
from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.sparse import SparseRows
from alswr.datasets.vector_blocks import VectorBlocks
from alswr.linalg.rows import AnyRows, NotFinite, block_slices, square_lengths
from alswr.parallel.group import Group
from alswr.parallel.threads import serial_blas

_PER_CLUSTER, _LEAST_SKETCH = 16, 1024
_ROUNDS = 3
_CHILDREN, _PARENT_SIZE = 64, 8
"""So many sketches merge into one that is so many times as large as a block's."""
_BALL_ITERATIONS = 20


class Sketch(NamedTuple):
    rows: AnyRows
    weights: np.ndarray


def sketch_size(options: ClusterOptions) -> int:
    return options.sketch or max(_PER_CLUSTER * (options.clusters or 0), _LEAST_SKETCH)


def sketch_of(points: Points, size: int, seed: int, node: tuple[int, int] = (0, 0)) -> Sketch:
    """Collective. The means of at most `size` cells, on every rank."""
    labels = points.shards.own_numbers(np.int32)
    if points.shards.total > size:
        labels = cover(points, size, _ROUNDS, np.random.default_rng([seed, *node])).labels
    if isinstance(points.rows, SparseRows):
        return _sparse_means(points, labels, size)
    totals = ClusterSums(points, size)
    totals.follow(labels)
    kept = totals.masses > 0
    return Sketch(points.matrix(totals.means(as_they_are=True))[kept], totals.masses[kept])


def sketch_of_blocks(group: Group, blocks: VectorBlocks, options: ClusterOptions) -> Sketch:
    """Collective. A rank holds one block at a time."""
    alone, size = group.alone(), sketch_size(options)
    nodes: dict[tuple[int, int], Sketch] = {}

    def add(level: int, index: int, sketch: Sketch) -> None:
        nodes[level, index], parent = sketch, (level + 1, index // _CHILDREN)
        family = [(level, parent[1] * _CHILDREN + n) for n in range(_CHILDREN)]
        if all(own in nodes for own in family):
            points = weighted_points(alone, *_joined([nodes.pop(own) for own in family]))
            add(*parent, sketch_of(points, _PARENT_SIZE * size, options.seed, parent))

    with group.agreed():
        for number, _, points in _loaded(alone, blocks, options, "Sketching"):
            add(0, number, sketch_of(points, size, options.seed, (0, number)))
    everyone, nodes = group.gather_all(nodes), {}
    for theirs in everyone:
        for node, sketch in theirs.items():
            add(*node, sketch)
    return _joined([nodes[node] for node in sorted(nodes)])


def ball_kmeans(group: Group, sketch: Sketch, count: int, options: ClusterOptions) -> Found:
    """Collective. The sketch is small, so the root clusters it alone."""
    found = None
    with group.agreed():
        if group.is_root:
            points = weighted_points(group.alone(), *sketch, options.is_cosine)
            group.say(f"The sketch has {len(points):,} points for {points.mass:,} rows")
            if options.iterations is None:
                options = replace(options, iterations=_BALL_ITERATIONS)
            best = kmeans(points, count, options, partial(_in_balls, points, options.trim))
            matrix = points.matrix(best.centroids)
            found = Found(count, best.iterations, matrix, {"sketch": len(points)})
    return group.broadcast(found)  # type: ignore[return-value]


def assigned_blocks(
    group: Group, blocks: VectorBlocks, matrix: np.ndarray, options: ClusterOptions
) -> Iterator[Assigned]:
    """This rank's blocks with their clusters. It does not communicate."""
    for _, ids, points in _loaded(group.alone(), blocks, options, "Assigning"):
        found = assigned(points, points.centroids(matrix))
        yield Assigned(ids, points.matrix(points.rows), found.labels, found.squares)


def _loaded(alone: Group, blocks: VectorBlocks, options: ClusterOptions, doing: str) -> Iterator:
    with progress.task(doing, blocks.share.size) as advance:
        for number, ids, rows in blocks:
            try:
                points = points_of(alone, rows, options)
            except NotFinite as error:
                raise NotFinite.at(error.row, ids[error.row]) from None
            yield number, ids, points
            advance(1)


def _joined(sketches: list[Sketch]) -> Sketch:
    return Sketch(*map(np.concatenate, zip(*sketches, strict=True)))


def _sparse_means(points: Points, labels: np.ndarray, size: int) -> Sketch:
    """They stay sparse, as so many dense ones would outweigh the data."""
    from scipy.sparse import csr_array

    cells = labels, np.arange(len(points))
    members = csr_array((points.weights.astype(np.float64), cells), (size, len(points)))
    sums = sum(points.group.gather_all(members @ to_scipy(points.rows)))
    masses = points.group.sum(members.sum(1))
    kept = np.flatnonzero(masses)
    means = sums[kept] * (points.scaling.unit / masses[kept, None])  # type: ignore[index]
    return Sketch(from_scipy(means), masses[kept].astype(np.int64))


def _in_balls(points: Points, trim: float, centroids: Centroids, labels: np.ndarray) -> np.ndarray:
    """The labels, but -1 beyond `trim` of the way from a row's centroid to the next centroid.

    In many dimensions a ball may hold few of its cluster's rows. Then they all count.
    """
    matrix = points.matrix(centroids).astype(np.float64)
    matrix = (matrix - matrix.mean(0)) / points.scaling.unit
    lengths, gaps = square_lengths(matrix), np.empty(len(matrix))
    with serial_blas():
        for own in block_slices(np.broadcast_to(0, (len(matrix),) * 2)):
            squares = lengths[own, None] + lengths - 2 * matrix[own] @ matrix.T
            np.fill_diagonal(squares[:, own], np.finfo(np.float32).max)
            gaps[own] = squares.min(1)
    outside = points.squares(centroids, labels) > trim**2 * gaps[labels]
    trimmed, whole = (np.bincount(labels, points.weights * own) for own in (outside, 1))
    return np.where(outside & (4 * trimmed < whole)[labels], np.int32(-1), labels)
