"""The predictor that a rating model has to beat: a mean, and a bias for each user and item."""

from dataclasses import dataclass

import numpy as np

from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans_by_work

_DAMPING = 5
_SWEEPS = 3
_BLOCK_ENTRIES = 1 << 20


@dataclass(frozen=True)
class BiasBaseline:
    group: Group
    users: Partition
    mean: float
    scale: tuple[float, float]
    user_biases: np.ndarray
    """This rank's users'."""
    item_biases: np.ndarray

    @classmethod
    def fit(cls, group: Group, users: Partition, ratings: SparseRows) -> BiasBaseline:
        """Collective. Each bias is a sum of residuals over their count plus a damping."""
        values, width = ratings.values, ratings.width
        mean = group.sum(values.sum(dtype=np.float64)) / group.sum(len(values))
        ends = np.array(group.gather_all((values.min(initial=np.inf), values.max(initial=-np.inf))))
        blocks = spans_by_work(ratings.starts, max(_BLOCK_ENTRIES, width))
        user_biases = np.zeros(len(ratings))
        for _ in range(_SWEEPS):
            sums = np.zeros((2, width))
            for start, stop in blocks:
                rows = ratings.block(start, stop)
                rest = rows.values - np.repeat(mean + user_biases[start:stop], rows.counts)
                sums += [np.bincount(rows.columns, weights, width) for weights in (rest, None)]
            sums = group.sum(sums)
            item_biases = sums[0] / (sums[1] + _DAMPING)
            for start, stop in blocks:
                rows = ratings.block(start, stop)
                rest = rows.values - (mean + item_biases[rows.columns])
                totals = np.bincount(rows.entry_rows(), rest, len(rows))
                user_biases[start:stop] = totals / (rows.counts + _DAMPING)
        scale = ends[:, 0].min(), ends[:, 1].max()
        return cls(group, users, mean, scale, user_biases, item_biases)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Collective. For global numbers, where -1 is unknown."""
        predictions = self.mean + np.where(items >= 0, self.item_biases[items], 0)
        known = users >= 0
        predictions[known] += fetch_rows(self.group, self.users, self.user_biases, users[known])
        return np.clip(predictions, *self.scale)
