"""How well lists find held-out items."""

import numpy as np

from alswr.data.cells import holds
from alswr.data.sparse import SparseRows

RANKING_METRICS = ("precision", "recall", "hit_rate", "ndcg", "map", "mrr")


def ranking_values(
    ids: np.ndarray, relevant: SparseRows, counts: np.ndarray, top: int
) -> dict[str, np.ndarray]:
    """Each metric for each user, and 0 for one with nothing to find.

    `ids` has a list a row, best first, with -1 in free places; it may be narrower than `top`.
    `counts` is each user's number of relevant items, including those that no list could hold.
    """
    rows, places = np.nonzero(ids >= 0)
    hit = holds(relevant, rows, ids[rows, places])
    rows, ranks = rows[hit], places[hit] + 1
    hits_so_far = np.arange(1, len(rows) + 1) - np.searchsorted(rows, rows)
    counts = np.maximum(counts, 1)
    reachable = np.minimum(counts, min(top, counts.max(initial=1)))
    ideal_gains = np.cumsum(1 / np.log2(np.arange(reachable.max(initial=1)) + 2))

    def per_user(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(rows, values, len(ids)).astype(np.float64)

    hits = per_user(None)
    return {
        "precision": hits / top,
        "recall": hits / counts,
        "hit_rate": np.minimum(hits, 1),
        "ndcg": per_user(1 / np.log2(ranks + 1)) / ideal_gains[reachable - 1],
        "map": per_user(hits_so_far / ranks) / reachable,
        "mrr": per_user((hits_so_far == 1) / ranks),
    }
