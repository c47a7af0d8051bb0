"""Corrects a predicted rating by the errors of the user's other ratings at about that time.

People rate in bursts, in a mood, and their standards drift. The correction is the same for every
item, so it changes no list, and the factors are fitted without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alswr.data.batch import TICKS_PER_SECOND
from alswr.data.entry_times import EntryTimes
from alswr.data.sparse import SparseRows
from alswr.kernels.als import sessions
from alswr.kernels.shape import LANES, aligned_zeros
from alswr.linalg.factors import Factors
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets, spans_by_work

SPANS = (30.0, 600.0, 3 * 86_400.0)
"""In seconds. Each has a weight of its own."""
_DAMPING = np.float32(3)
_TASK_ENTRIES = 1 << 20
_LEAST_GAIN = 12
"""In mean squared errors. Three weights that are fitted to noise gain about one and a half."""


@dataclass(frozen=True)
class TimedRatings:
    """This rank's users, with their ratings and vectors, and all the items' vectors."""

    group: Group
    rows: SparseRows
    times: EntryTimes
    users: Factors
    items: Factors
    mean: float

    def nearby_errors(self, rows: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """For each of these rows and moments, a mean error for each of the SPANS."""
        own, times, users, items = self.rows, self.times, self.users, self.items
        tables = users.vectors, users.bias, items.vectors, items.bias, np.float32(self.mean)
        rated = sessions.Rated(own.starts, own.columns, own.values, times.steps, *tables)
        order = np.argsort(rows, kind="stable")
        rows, moments = rows[order].astype(np.int32), ticks[order] / times.unit - times.zero
        rates = (times.unit / TICKS_PER_SECOND / np.array(SPANS)).astype(np.float32)
        lengths, found = own.counts[rows], np.zeros((len(rows), len(SPANS)), np.float32)

        def fill(span: tuple[int, int]) -> None:
            part = slice(*span)
            scratch = aligned_zeros(4, int(lengths[part].max()) + LANES)
            asked = rows[part], moments[part]
            sessions.nearby_errors(rated, *asked, rates, _DAMPING, scratch, found[part])

        self.group.threads.map(fill, spans_by_work(offsets(lengths), _TASK_ENTRIES))
        found[order] = found.copy()
        return found

    def weights_for(self, rows: np.ndarray, ticks: np.ndarray, errors: np.ndarray) -> list[float]:
        """Collective. Those that explain these held-out errors best, or none if times do not."""
        table = np.column_stack([self.nearby_errors(rows, ticks), errors]).astype(np.float64)
        sums, count = self.group.sum(table.T @ table), self.group.sum(len(errors))
        gram, along, weights = sums[:-1, :-1], sums[-1, :-1], np.zeros(len(SPANS))
        for span in list(range(len(SPANS))) * 200:  # coordinate descent keeps them at or above 0
            step = (along[span] - gram[span] @ weights) / (gram[span, span] + 1e-12)
            weights[span] = max(weights[span] + step, 0)
        helps = weights @ along > _LEAST_GAIN * sums[-1, -1] / count
        return weights.round(3).tolist() if helps else []

    def effects(
        self, weights: Sequence[float], owners: Partition, users: np.ndarray, ticks: np.ndarray
    ) -> np.ndarray:
        """Collective. What to add to the predictions for these global users, at these moments."""
        group, order = self.group, np.argsort(users, kind="stable")
        sending = np.diff(np.searchsorted(users[order], owners.bounds))
        receiving = group.alltoall(sending)
        rows, ticks = (group.alltoallv(own[order], sending, receiving) for own in (users, ticks))
        found = (self.nearby_errors(rows - owners.start, ticks) * np.array(weights, "f4")).sum(
            axis=1
        )
        effects = np.empty(len(users), np.float32)
        effects[order] = group.alltoallv(found, receiving, sending)
        return effects
