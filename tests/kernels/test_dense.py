import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alswr.data.cells import marked
from alswr.data.sparse import SparseRows
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates
from alswr.parallel.threads import Threads
from tests.support.list_twins import best_by_sorting, listed

ONE, THREE = Threads(1), Threads(3)


def cells(mask):
    return marked(*np.nonzero(mask), *mask.shape)


def unlimited(top, rows, columns):
    return CandidateFilter(top, SparseRows.empty(rows, columns))


@given(
    st.sampled_from([1, 2, 5, 11, 200, 1500]),
    st.sampled_from([0, 1, 17, 64, 300]),
    st.sampled_from([1, 3, 16, 33]),
    st.integers(1, 20),
    st.booleans(),
    st.booleans(),
)
def test_lists_equal_a_full_sort(rows, columns, width, top, masked, listed_only):
    """Small whole numbers add exactly in float32, and tie often."""
    rng = np.random.default_rng([rows, columns, width, top])
    queries, offsets = rng.integers(-2, 3, (rows, width)), rng.integers(-9, 9, rows)
    vectors = rng.integers(-2, 3, (columns, width)) * rng.integers(0, 6, (columns, 1)) ** 2
    biases = rng.integers(-20, 20, columns)
    seen = rng.random((rows, columns)) < 0.3
    allowed = rng.random(columns) < (0.4 if masked else 1)
    only = rng.random((rows, columns)) < (0.1 if listed_only else 1)
    limits = CandidateFilter(
        top, cells(seen), allowed if masked else None, cells(only) if listed_only else None
    )

    lists = Candidates(vectors, biases).best(THREE, queries, limits, offsets)
    scores = queries @ vectors.T + biases + offsets[:, None]
    assert listed(lists) == best_by_sorting(scores, ~seen & allowed & only, top)


@pytest.mark.parametrize("width", [1, 50, 1024])
def test_grouping_changes_no_bit_of_a_score(width):
    rng = np.random.default_rng(width)
    queries, offsets = rng.normal(size=(20, width)), rng.normal(size=20)
    vectors, biases = rng.normal(size=(500, width)) * rng.lognormal(size=(500, 1)), rng.random(500)
    candidates, limits = Candidates(vectors, biases), unlimited(7, 20, 500)
    together = candidates.best(ONE, queries, limits, offsets)

    alone = (
        candidates.best(ONE, queries[[row]], limits.block(0, 1), offsets[[row]])
        for row in range(20)
    )
    assert [listed(own)[0] for own in alone] == listed(together)
    every_pair = CandidateFilter(7, limits.left_out, only=cells(np.ones((20, 500))))
    assert listed(candidates.best(ONE, queries, every_pair, offsets)) == listed(together)
    exact = np.sort(queries @ vectors.T + biases + offsets[:, None])[:, :-8:-1]
    np.testing.assert_allclose(together.best_first()[1], exact, rtol=1e-4, atol=1e-5)


def test_the_early_stop_is_exact_for_short_and_long_queries():
    """In one dimension the bound is tight, so a bound that is too low loses items."""
    rng = np.random.default_rng(0)
    queries, vectors = np.arange(600)[:, None], rng.integers(0, 200, (3000, 1))
    biases = rng.integers(0, 2000, 3000) - vectors[:, 0] ** 2
    lists = Candidates(vectors, biases).best(ONE, queries, unlimited(3, 600, 3000))
    assert listed(lists) == best_by_sorting(queries @ vectors.T + biases, np.ones((600, 3000)), 3)


def test_everybody_gets_the_two_largest_of_fifty_thousand():
    candidates = Candidates(np.arange(1, 50_001)[:, None])
    lists = candidates.best(THREE, np.ones((50_000, 1)), unlimited(2, 50_000, 50_000))
    assert np.all(lists.best_first()[1] == [50_000, 49_999])
