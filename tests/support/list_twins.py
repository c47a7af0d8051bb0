"""Lists made the slow and plain way."""

import numpy as np
from scipy.spatial.distance import cdist


def best_by_sorting(scores, eligible, top):
    """For each row, its best (id, score) pairs."""
    order = np.argsort(np.where(eligible, -scores, np.inf), kind="stable")[:, :top]
    return [[(i, scores[r, i]) for i in ids if eligible[r, i]] for r, ids in enumerate(order)]


def listed(lists):
    ids, scores = (array.tolist() for array in lists.best_first())
    return [
        [p for p in zip(*row, strict=True) if p[0] >= 0] for row in zip(ids, scores, strict=True)
    ]


def similarities(left, right, measure):
    """By SciPy, in float64. NaN where a vector has no direction."""
    if measure == "dot":
        return left @ right.T
    distances = cdist(left, right, {"pearson": "correlation"}.get(measure, measure))
    return 1 / (1 + distances) if measure == "euclidean" else 1 - distances


def assert_best(lists, scores, top):
    """The lists hold each row's highest scores, within rounding. NaN cannot be listed."""
    ids, found = lists.best_first()
    best = -np.sort(np.where(np.isnan(scores), np.inf, -scores))[:, :top]
    np.testing.assert_allclose(found, best, rtol=1e-5, atol=1e-5)
    own = np.where(ids < 0, -np.inf, np.take_along_axis(scores, ids, 1))
    np.testing.assert_allclose(found, own, rtol=1e-5, atol=1e-5)
    ascending = np.sort(ids)
    assert np.all((np.diff(ascending) > 0) | (ascending[:, 1:] < 0))


def metrics_of_one_list(shown, wanted, top):
    ranks = [rank for rank, item in enumerate(shown, 1) if item in wanted]
    best_ranks = range(1, min(top, len(wanted)) + 1)
    return {
        "precision": len(ranks) / top,
        "recall": len(ranks) / len(wanted),
        "hit_rate": float(bool(ranks)),
        "ndcg": sum(1 / np.log2(r + 1) for r in ranks)
        / sum(1 / np.log2(r + 1) for r in best_ranks),
        "map": sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(best_ranks),
        "mrr": 1 / ranks[0] if ranks else 0,
    }
