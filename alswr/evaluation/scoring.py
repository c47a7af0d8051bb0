"""A model's figures on held-out rows, each beside a baseline's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from alswr.data.cells import marked
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import Dataset
from alswr.errors import InputError
from alswr.evaluation.baseline import BiasBaseline
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.models.base import Model
from alswr.parallel.partition import spans
from alswr.ranking.metrics import RANKING_METRICS, ranking_values
from alswr.ranking.popular import FinishedLists
from alswr.ranking.recommender import Recommender

# Users are grouped by their number of training rows. Each group starts at one of these.
_ACTIVITY = np.array([0, 1, 5, 10, 20, 50, 100, 500])
_ROUND_ROWS = 1 << 18

Sums = dict[str, np.ndarray]
"""LabeledRows totals, with one for each group of users."""


@dataclass(frozen=True)
class _Test:
    """This rank's share of the test users, in the model's numbers, where -1 is unknown."""

    users: np.ndarray
    seen: SparseRows
    activity: np.ndarray
    rows: SparseRows
    """Unmerged, so columns may repeat and are in no order."""
    has_values: bool
    relevant: SparseRows
    relevant_counts: np.ndarray

    def totals(self, users: Any, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.activity[users], values, len(_ACTIVITY)).astype(np.float64)


def evaluate(model: Model, dataset: Dataset, top: int) -> dict[str, Any]:
    """Collective. The figures, then the same for the `baseline`, and both `by_activity`."""
    group, test = model.group, _test_of(model, dataset)
    limits = CandidateFilter(min(top, model.items.total), test.seen)
    nobody = np.full_like(test.users, -1)
    own, coverage = _ranking(model, test, model.stored_lists(test.users, limits), top)
    base, base_coverage = _ranking(model, test, model.stored_lists(nobody, limits), top)
    if not own["users"].any():
        raise InputError("every test row is a dislike, so there is nothing for a list to find")
    if model.explicit and test.has_values:
        own |= _errors(model, test, lambda users, items: model.estimates(users, items)[0])
        baseline = BiasBaseline.fit(group, model.users.partition, model.seen)
        base |= _errors(model, test, baseline.predict)
    elif model.explicit:
        group.say("The test rows have no ratings, so only the lists are scored")

    def figures(groups: slice) -> dict[str, Any]:
        counts = {name: int(own[name][groups].sum()) for name in own.keys() & {"scored", "unknown"}}
        counts = {"users": int(own["users"][groups].sum()), **dict(sorted(counts.items()))}
        return {**_means(own, groups), **counts, "baseline": _means(base, groups)}

    whole = {"top": top, "coverage": coverage, **figures(slice(None))}
    whole["baseline"]["coverage"] = base_coverage
    lasts = [*(_ACTIVITY[1:] - 1).tolist(), None]
    whole["by_activity"] = [
        {"from": int(_ACTIVITY[g]), "to": lasts[g], **figures(slice(g, g + 1))}
        for g in np.flatnonzero(own["users"])
    ]
    return whole


def _means(sums: Sums, groups: slice) -> dict[str, float]:
    total = {name: float(values[groups].sum()) for name, values in sums.items()}
    means = {name: total[name] / total["users"] for name in RANKING_METRICS}
    if "scored" in total:
        means["rmse"] = (total["squared"] / total["scored"]) ** 0.5
        means["mae"] = total["absolute"] / total["scored"]
    return means


def _test_of(model: Recommender, dataset: Dataset) -> _Test:
    group, given = model.group, dataset.events().rows
    users = model.users.numbers(dataset.users.local)
    items = group.allgatherv(model.items.numbers(dataset.items().local))
    rows = SparseRows(given.starts, items[given.columns], given.values, model.items.total)
    if not group.sum(np.count_nonzero(rows.columns >= 0)):
        raise InputError(
            "the model knows none of the test's items; check --user-col and --item-col"
        )

    liked = slice(None) if model.explicit else rows.values >= 0
    pairs = marked(rows.entry_rows()[liked], given.columns[liked], len(rows), len(items))
    known = pairs.where(items[pairs.columns] >= 0)
    relevant = marked(known.entry_rows(), items[known.columns], len(rows), rows.width)
    seen = model.seen_by(users)
    activity = np.searchsorted(_ACTIVITY, seen.counts, "right") - 1
    return _Test(users, seen, activity, rows, dataset.has_values(), relevant, pairs.counts)


def _ranking(
    model: Recommender, test: _Test, blocks: Iterator[tuple[slice, FinishedLists]], top: int
) -> tuple[Sums, float]:
    """The sums of the ranking metrics, and the share of all items that some list holds."""
    sums = np.zeros((len(RANKING_METRICS) + 1, len(_ACTIVITY)))
    shown = np.zeros(model.items.total + 1, np.int32)  # free places, -1, land in the last
    for users, listed in blocks:
        counts = test.relevant_counts[users]
        relevant = test.relevant.block(users.start, users.stop)
        values = ranking_values(listed.ids, relevant, counts, top)
        columns = [*(values[name] for name in RANKING_METRICS), counts > 0]
        sums += [test.totals(users, column) for column in columns]
        shown[listed.ids[counts > 0]] = 1
    coverage = float(np.mean(model.group.sum(shown[:-1]) > 0))
    return dict(zip((*RANKING_METRICS, "users"), model.group.sum(sums), strict=True)), coverage


def _errors(
    model: Recommender, test: _Test, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Sums:
    sums = np.zeros((4, len(_ACTIVITY)))
    entry_rows = test.rows.entry_rows()
    for start, stop in spans(max(model.group.gather_all(len(entry_rows))), _ROUND_ROWS):
        rows, items = entry_rows[start:stop], test.rows.columns[start:stop]
        users = test.users[rows]
        errors = np.subtract(predict(users, items), test.rows.values[start:stop], dtype=np.float64)
        columns = (None, (users < 0) | (items < 0), errors**2, np.abs(errors))
        sums += [test.totals(rows, column) for column in columns]
    names = "scored", "unknown", "squared", "absolute"
    return dict(zip(names, model.group.sum(sums), strict=True))
