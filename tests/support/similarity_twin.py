"""Similarity the plain way: the whole matrix of pairs, in float64."""

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from scipy.special import xlogy

MEASURES = ["llr", "count", "cosine", "jaccard", "pearson", "euclidean", "cityblock", "dot"]


def skewed(seed, rows, columns, density=0.1, whole=True):
    """A dense array in which a few rows and columns are crowded, and some are empty."""
    rng = np.random.default_rng(seed)
    chance = np.outer(rng.lognormal(0, 1, rows), rng.lognormal(0, 1, columns)) * density / 2.7
    values = rng.integers(1, 6, chance.shape) if whole else rng.normal(1, 1, chance.shape)
    return (values * (rng.random(chance.shape) < chance)).astype(np.float32)


def llr(k, a, b, n):
    cells = [(k, a, b), (a - k, a, n - b), (b - k, n - a, b), (n - a - b + k, n - a, n - b)]
    return 2 * sum(xlogy(seen, seen * n / np.maximum(x * y, 1)) for seen, x, y in cells)


def all_pairs(left, right, measure, unsigned=False):
    """NaN where a pair has no score."""
    x, y = left.astype(float), right.astype(float)
    if measure in ("llr", "count", "jaccard", "cityblock"):
        x, y = (x != 0) * 1.0, (y != 0) * 1.0
    if measure == "pearson":
        x, y = (
            (z != 0) * (z - abs(z).sum(1, keepdims=True) / np.maximum((z != 0).sum(1), 1)[:, None])
            for z in (x, y)
        )
    k, n = (scipy.sparse.csr_array(x) @ scipy.sparse.csr_array(y).T).toarray(), x.shape[1]
    a, b = (x * x).sum(1)[:, None], (y * y).sum(1)[None]
    with np.errstate(all="ignore"):
        scores = {
            "llr": lambda: np.where(
                (k * n > a * b) | (unsigned & (k * n < a * b)), llr(k, a, b, n), np.nan
            ),
            "count": lambda: k,
            "dot": lambda: k,
            "cosine": lambda: k / np.sqrt(a * b),
            "pearson": lambda: k / np.sqrt(a * b),
            "jaccard": lambda: k / (a + b - k),
            "cityblock": lambda: 1 / (1 + cdist(x, y, "cityblock")),
            "euclidean": lambda: 1 / (1 + cdist(x, y)),
        }[measure]()
    return np.where(k != 0, scores, np.nan)


def best(scores, top, least=1e-30):
    """Ids and scores, with ties to the smaller id, and -1 and -inf in free places."""
    scores = np.where(scores >= least, scores, -np.inf).astype(np.float32)
    ids = np.argsort(-scores, kind="stable")[:, :top]
    scores = np.take_along_axis(scores, ids, 1)
    return np.where(np.isinf(scores), -1, ids), scores


def cut(scores, top):
    """Zero but for each row's best."""
    ids, kept = best(scores, top)
    matrix = np.zeros((len(scores), scores.shape[1] + 1))
    np.put_along_axis(matrix, ids, kept, 1)
    return matrix[:, :-1]


def without_diagonal(scores):
    return np.where(np.eye(len(scores), dtype=bool), np.nan, scores)
