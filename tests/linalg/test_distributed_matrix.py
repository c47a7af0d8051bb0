import numpy as np
import pytest

from alswr.data.sparse import SparseRows
from alswr.linalg import product
from alswr.linalg.product import DistributedMatrix
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets


def sparse(dense):
    rows, columns = np.nonzero(dense)
    starts = offsets(np.count_nonzero(dense, axis=1))
    return SparseRows(starts, columns.astype(np.int32), dense[rows, columns], dense.shape[1])


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("height", "count", "threads", "sums"),
    [(90, 1, 1, "f8"), (90, 64, 3, "f8"), (90, 150, 2, "f4"), (90, 32, 1, "f4"), (2, 37, 2, "f8")],
)
@pytest.mark.parametrize("is_cramped", [False, True])
def test_products_match_numpy(comm, monkeypatch, height, count, threads, sums, is_cramped):
    if is_cramped:
        monkeypatch.setattr(product, "_BLOCK_FLOATS", 500)
        monkeypatch.setattr(product, "_COPIES_BYTES", 1)
    random, group = np.random.default_rng(1), Group(comm, threads)
    a = (random.normal(size=(height, 41)) * (random.random((height, 41)) < 0.1)).astype("f4")
    x, y = (random.normal(size=(n, count)).astype("f4") for n in (41, height))
    rows, columns = (Partition.even(n, group.rank, group.size) for n in a.shape)
    mine, wide = slice(rows.start, rows.stop), a.astype("f8")
    matrix = DistributedMatrix(group, sparse(a[mine]), sums)

    np.testing.assert_allclose(matrix.times(x), (wide @ x)[mine], atol=1e-4)
    np.testing.assert_allclose(matrix.transposed_times(y[mine]), wide.T @ y, atol=1e-4)
    gram = matrix.gram_times(x, columns)
    np.testing.assert_allclose(gram, (wide.T @ wide @ x)[columns.start : columns.stop], atol=1e-4)
    if sums == "f8":
        alone = DistributedMatrix(Group(None, 1), sparse(a)).gram_times(x)
        np.testing.assert_array_equal(matrix.gram_times(x), alone)


def test_a_block_of_the_wrong_height_is_refused(group):
    with pytest.raises(ValueError, match="needs 5 rows"):
        DistributedMatrix(group, SparseRows.empty(3, 5)).times(np.ones((4, 2)))
