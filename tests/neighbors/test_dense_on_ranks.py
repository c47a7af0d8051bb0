import numpy as np
import pytest

from alswr.neighbors import dense as module
from alswr.neighbors.dense import MEASURES, dense_neighbors
from alswr.parallel.group import Group
from tests.support.list_twins import assert_best, listed, similarities

pytestmark = pytest.mark.mpi


def uneven_share(group, rows):
    """Rank 0 of several has nothing."""
    start, stop = (
        rows * max(0, r**2 - 1) // (group.size**2 - 1 or 1) for r in (group.rank, group.rank + 1)
    )
    return slice(start, stop) if group.size > 1 else slice(rows)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("rows", [3, 203])
def test_neighbours_match_scipy_on_any_layout(group, measure, rows, monkeypatch):
    monkeypatch.setattr(module, "_ROUND_BYTES", 20_000)
    vectors = np.random.default_rng(rows).normal(size=(rows, 5))
    vectors[1], vectors[-1] = 0, vectors[0]
    scores = similarities(vectors, vectors, measure)
    mine = uneven_share(group, rows)
    assert_best(
        dense_neighbors(group, vectors[mine], 6, measure, against=vectors[mine]), scores[mine], 6
    )

    np.fill_diagonal(scores, np.nan)
    lists = dense_neighbors(group, vectors[mine], 6, measure)
    assert_best(lists, scores[mine], 6)
    assert listed(lists) == listed(dense_neighbors(Group(), vectors, 6, measure))[mine]

    chosen = np.arange(group.rank, rows, 7)
    some = dense_neighbors(group, vectors[chosen], 6, measure, against=vectors[mine], own=chosen)
    assert_best(some, scores[chosen], 6)
