import numpy as np
from numba import njit

from alswr.kernels.shape import LANES
from alswr.kernels.vector import Float, Variable, at, loop, splat, sums, transposed, unrolled


@unrolled
def exercise(block, columns, totals, size) -> Float:
    rows = [block.load(r * LANES) for r in range(LANES)]
    for r, column in enumerate(transposed(rows)):
        columns.store(r * LANES, column)
    totals.store(0, sums(rows[:4]))
    total = Variable(splat(0.0))
    for j in loop(0, size, LANES):
        total.value += (block.load(j) > 0.5).choose(block.load(j).call("sqrt"), 0.0)
    return total.value.sum()


def test_vector_operations_match_numpy():
    block = np.random.default_rng(0).random((LANES, LANES), np.float32)
    columns, totals = np.empty_like(block), np.empty(5, np.float32)
    total = njit(lambda b, c, t: exercise(b, c, at(t, 1), b.size))(block, columns, totals)
    np.testing.assert_array_equal(columns, block.T)
    np.testing.assert_allclose(totals[1:], block.sum(1)[:4], rtol=1e-6)
    np.testing.assert_allclose(total, np.sqrt(block[block > 0.5]).sum(), rtol=1e-6)
