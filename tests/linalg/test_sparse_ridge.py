import numpy as np
import pytest
from scipy.sparse import csr_array

from alswr.data.conversions import from_scipy
from alswr.linalg import sparse_ridge
from alswr.linalg.postings import runs
from alswr.linalg.sparse_ridge import SparseRidge, Support
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

pytestmark = pytest.mark.mpi


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("is_warm", [False, True])
def test_each_target_gets_its_own_ridge_regression(comm, threads, is_warm, monkeypatch):
    monkeypatch.setattr(sparse_ridge, "_TOLERANCE", 1e-12)
    random, group = np.random.default_rng(0), Group(comm, threads)
    inputs, targets, allowed = (
        random.random(shape) * (random.random(shape) < 0.3)
        for shape in ((90, 14), (90, 9), (14, 9))
    )
    penalties, right = random.uniform(0.5, 3, 14).astype("f4"), np.zeros((14, 9))
    for target in range(9):
        own = np.flatnonzero(allowed[:, target])
        gram = inputs[:, own].T @ inputs[:, own] + np.diag(penalties[own])
        right[own, target] = np.linalg.solve(gram, inputs[:, own].T @ targets[:, target])

    def mine(table):
        share = Partition.even(len(table), group.rank, group.size)
        return table[share.start : share.stop]

    cells = from_scipy(csr_array(mine(allowed)))
    rows = [runs(from_scipy(csr_array(mine(own))), slice(None)) for own in (inputs, targets)]
    ridge = SparseRidge(Support(group, cells, rows[0]), *rows)
    found = ridge.solve(mine(penalties), cells.values if is_warm else None, lambda: None)
    np.testing.assert_allclose(found, mine(right)[cells.entry_rows(), cells.columns], atol=2e-5)
    other = ridge.solve(mine(penalties) * 5, None, lambda: None)
    np.testing.assert_allclose(ridge.solve(mine(penalties), other, lambda: None), found, atol=4e-5)
