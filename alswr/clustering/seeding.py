"""The first centroids, in the manner of k-means++ but in few passes.

Rough centres show which rows lie far from the rest. A sample favours those, and greedy k-means++
runs on the sample, trying many candidates in each round.
"""

from typing import NamedTuple

import numpy as np

from alswr import progress
from alswr.clustering.points import Centroids, Points
from alswr.kernels.kmeans.greedy import pick
from alswr.parallel.partition import offsets, spans

_SAMPLE_PER_SEED, _LEAST_SAMPLE = 32, 4096
_TRIALS = 8
"""Candidates for each seed."""
_GROWTH = 6
"""A round adds one seed for each so many that there are, so candidates seldom compete."""
_CENTROID_FLOATS = 1 << 24


class Cover(NamedTuple):
    """Each row's nearest among some rows, and the squared distance."""

    labels: np.ndarray
    squares: np.ndarray


def seeds(points: Points, count: int, random: np.random.Generator) -> Centroids:
    """Collective. Some repeat if the sample has too few distinct rows."""
    group, size = points.group, max(_SAMPLE_PER_SEED * count, _LEAST_SAMPLE)
    weights = points.weights.astype(np.float64)
    if points.shards.total > size:
        costs = cover(points, count, 2 if count < 64 else 4, random).squares
        # Rounding the mean hides the order in which the ranks added it up.
        mean = float(np.float32(group.sum((weights * costs).sum()) / points.mass))
        odds = weights * (1 + costs / (mean or 1))
        numbers, threshold = _drawn(points, odds, size, random)
        rows = numbers[points.shards.owners(numbers) == group.rank] - points.shards.start
        points, weights = points.sample(rows), weights[rows] * np.maximum(1, threshold / odds[rows])
    return points.at(np.resize(_greedy(points, group.allgatherv(weights), count, random), count))


def cover(points: Points, count: int, rounds: int, random: np.random.Generator) -> Cover:
    """Collective. By up to `count` rows, drawn in rounds by squared distance to the others."""
    labels, squares = np.zeros(len(points), np.int32), np.full(len(points), np.inf)
    for first, stop in spans(count, -(-count // rounds)):
        odds = points.weights * squares if first else points.weights
        numbers, _ = _drawn(points, odds, stop - first, random)
        for start, end in spans(len(numbers), _CENTROID_FLOATS // points.width + 1):
            centres = points.at(numbers[start:end])
            nearest = points.assigner(len(centres))(centres)
            found = points.squares(centres, nearest)
            labels = np.where(found < squares, nearest + np.int32(first + start), labels)
            squares = np.minimum(found, squares)
    return Cover(labels, squares)


def largest(points: Points, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Collective. The global numbers and the keys of the largest positive keys, in order."""
    cut = np.partition(keys, -count)[-count] if len(keys) > count else 0
    rows = np.flatnonzero(keys > cut)
    if cut > 0:
        rows = np.append(rows, np.flatnonzero(keys == cut)[: count - len(rows)])
    numbers, keys = map(points.group.allgatherv, (rows + points.shards.start, keys[rows]))
    best = np.lexsort((numbers, -keys))[:count]
    return numbers[best], keys[best]


def _drawn(
    points: Points, odds: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Priority sampling: ascending global numbers, and the odds from which a row was sure."""
    stream = np.random.PCG64(random.integers(2**63)).advance(points.shards.start)
    keys = np.random.Generator(stream).random(len(points))
    np.divide(odds, np.subtract(1, keys, out=keys), out=keys)
    numbers, keys = largest(points, keys, count + 1)
    return np.sort(numbers[:count]), keys[count] if len(keys) > count else 0.0


def _greedy(
    points: Points, weights: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """The seeds' numbers. `weights` are those of all ranks' rows."""
    group, own = points.group, points.shards.own

    def drawn(odds: np.ndarray, size: int) -> np.ndarray:
        before = np.cumsum(odds)
        return np.unique(before[:-1].searchsorted(random.random(size) * before[-1], "right"))

    chosen = drawn(weights, 1)
    costs = group.allgatherv(points.squares(points.at(chosen), np.zeros(len(points), np.int32)))
    with progress.task("Seeding", count) as advance:
        while len(chosen) < count:
            wanted = min(count - len(chosen), len(chosen) // _GROWTH + 1)
            wanted = min(wanted, _CENTROID_FLOATS // (_TRIALS * points.width) + 1)
            candidates = drawn(weights * costs, _TRIALS * wanted)
            pairs = points.closer(points.at(candidates), costs[own])
            pairs = pairs._replace(rows=pairs.rows + np.int32(own.start))
            rows, places, squares = map(group.allgatherv, pairs)
            order = np.argsort(places.astype(np.min_scalar_type(len(candidates))), kind="stable")
            starts = offsets(np.bincount(places, minlength=len(candidates)))
            picked, gains = np.empty(wanted, np.int64), np.full(len(candidates), np.inf)
            found = pick((starts, rows[order], squares[order]), weights, costs, gains, picked)
            if not found:
                break
            chosen = np.append(chosen, candidates[picked[:found]])
            advance(found)
    return chosen
