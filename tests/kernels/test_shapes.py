from concurrent.futures import ThreadPoolExecutor

import pytest

from alswr.kernels.shape import SHAPE, SHAPES
from tests.support import ROOT, run_python

SUITES = {
    "solvers": "tests/kernels/test_vector.py tests/models/als/test_halfstep.py",
    "lists": "tests/kernels/test_dense.py tests/neighbors/test_dense.py",
}
CHOSEN = "test_vector or test_halfstep or full_sort or grouping"


@pytest.mark.parametrize("suite", SUITES)
def test_the_other_processors_shapes(suite):
    """Side by side, as most of the time is compiling, which takes one core."""
    words = "-m", "pytest", "-x", "-k", CHOSEN, *SUITES[suite].split()

    def run(shape):
        return run_python(*words, env={"ALSWR_SHAPE": shape}, cwd=ROOT).stdout

    with ThreadPoolExecutor() as pool:
        printed = list(pool.map(run, [name for name in SHAPES if SHAPES[name] != SHAPE]))
    assert [" passed" in own for own in printed] == [True, True]
