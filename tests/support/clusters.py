"""Rows with known clusters, and k-means in plain NumPy."""

import numpy as np
import polars as pl

from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group

DOCUMENTS = pl.DataFrame(
    {
        "id": list("abcdefghi"),
        "text": [
            "oil price barrel crude",
            "wheat grain harvest 007",
            "bank rate loan",
            "crude oil barrel null",
            "grain wheat tonnes",
            "loan bank interest rate",
            "oil crude output",
            "harvest wheat grain grain",
            "rate bank cut",
        ],
    }
)
"""Row n is on topic n % 3."""


def blobs(rows, width, count, spread=0.1):
    """The rows, and the blob of each."""
    random = np.random.default_rng(0)
    truth, centres = np.arange(rows) % count, random.uniform(-2, 2, (count, width))
    return (centres[truth] + spread * random.standard_normal((rows, width))).astype("f4"), truth


def plain_lloyd(rows, centroids, iterations, is_cosine=False):
    """The labels, the centroids and the squared distances."""

    def scaled(matrix):
        return matrix / np.linalg.norm(matrix, axis=1, keepdims=True) if is_cosine else matrix

    def nearest():
        return ((centroids**2).sum(1) - 2 * rows @ centroids.T).argmin(1)

    rows, centroids = scaled(rows.astype(float)), scaled(centroids.astype(float))
    for _ in range(iterations):
        labels, sums = nearest(), np.zeros_like(centroids)
        np.add.at(sums, labels, rows)
        centroids = scaled(sums / np.bincount(labels)[:, None])
    labels = nearest()
    return labels, centroids, ((rows - centroids[labels]) ** 2).sum(1)


def is_same_partition(labels, others):
    return len(set(zip(labels, others, strict=True))) == len(set(labels)) == len(set(others))


def whole(frame, comm):
    return gather_frame(Group(comm), frame)
