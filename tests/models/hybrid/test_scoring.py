"""Weighing a history and ranking by the sum, against plain loops and dense arithmetic."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from alswr.data.conversions import from_scipy
from alswr.data.sparse import SparseRows
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.factors import Factors
from alswr.models.hybrid.scoring import SumTables
from alswr.models.hybrid.terms import ItemCounts, Term
from alswr.models.hybrid.timelines import Recency, Timelines, compacted
from alswr.parallel.partition import offsets

ITEMS, USERS = 700, 30


def histories(random):
    counts = random.integers(0, 12, USERS)
    ages = np.concatenate([np.sort(random.integers(0, 9, count))[::-1] for count in counts])
    items = random.integers(0, 20, len(ages), np.int32)
    return SparseRows(offsets(counts), items, ages.astype("f4"), ITEMS)


def weights_twin(events, recency):
    table = np.zeros((len(events), ITEMS))
    for row in range(len(events)):
        own, found = events.block(row, row + 1), {}
        now = own.values[-1] if recency.own_clock and len(own.values) else 0
        latest = list(zip(own.columns, own.values, strict=True))[::-1][: recency.window]
        for place, (item, age) in enumerate(latest, 1):
            weight = place**-recency.order_power / (1 + (age - now) / recency.half_life)
            found.setdefault(item, []).append(weight)
        for item, weights in found.items():
            table[row, item] = weights[0] * (sum(weights) / weights[0]) ** recency.repeat_power
        table[row] *= (table[row].sum() or 1) ** recency.length_power
    return table


@pytest.mark.parametrize(
    "recency", [Recency(), Recency(0.7, 2.0, False, 0.5, 5, -0.3), Recency(1.5, 0.5, True, 1.0)]
)
def test_weights_of_a_history(group, recency):
    events = histories(np.random.default_rng(0))
    rows, found = (
        compacted(Timelines.of(events).weighed(group.threads, recency), ITEMS),
        np.zeros((USERS, ITEMS)),
    )
    found[rows.entry_rows(), rows.columns] = rows.values
    np.testing.assert_allclose(found, weights_twin(events, recency), rtol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_lists_are_the_exact_top_of_the_sum(group, seed):
    random = np.random.default_rng(seed)
    events, counts = histories(random), ItemCounts(*random.integers(1, 90, (2, ITEMS)).astype("f4"))
    terms, right, users = [], np.zeros((USERS, ITEMS)), None
    for settings in ({"weight": 3.0, "damping": 0.3}, {"order_power": 1.0, "momentum": 0.5}):
        links = random.normal(size=(ITEMS, ITEMS)) * (
            random.random((ITEMS, ITEMS)) < (0.004, 0.2)[seed % 2]
        )
        terms.append(term := Term("indicators", "buy", settings, from_scipy(csr_array(links))))
        right += weights_twin(events, term.recency) @ links * counts.scales(settings) * term.weight
    if seed % 3:
        terms.append(Term("trend", "buy", {"damping": -1.0, "momentum": 1.0, "weight": 0.2}))
        right += 0.2 * counts.scales(terms[-1].settings)
    if seed % 3 == 2:
        users, items = (Factors.of(random.normal(size=(n, 5)), np.zeros(n)) for n in (USERS, ITEMS))
        terms.append(Term("als", "buy", {"reg": 1, "reg_power": 0, "alpha": 1}, None, users, items))
        right += users.unpadded @ items.unpadded.T
    scorer = SumTables(group, terms, counts).scorer({"buy": Timelines.of(events)}, users)
    rows, columns = np.divmod(random.permutation(USERS * ITEMS), ITEMS)
    np.testing.assert_allclose(scorer.score(rows, columns), right[rows, columns], atol=2e-4)

    left_out, allowed = random.random(right.shape) < 0.1, random.random(ITEMS) < 0.7
    right[left_out | ~allowed | ((right <= 0) & (seed % 3 == 0))] = -np.inf
    for top in (1, 7, ITEMS):
        limits = CandidateFilter(top, from_scipy(csr_array(left_out)), allowed)
        ids, scores = scorer.top_k(slice(0, USERS), limits).best_first()
        np.testing.assert_allclose(scores, -np.sort(-right)[:, :top], atol=2e-4)
        listed = np.nonzero(ids >= 0)
        np.testing.assert_allclose(scores[listed], right[listed[0], ids[listed]], atol=2e-4)
