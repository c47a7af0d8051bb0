import pytest

from alswr.kernels.shape import SHAPE, SHAPES
from tests.support import ROOT, run_python

SUITES = {
    "solvers": "tests/kernels/test_vector.py tests/models/als/test_halfstep.py",
    "lists": "tests/kernels/test_dense.py tests/neighbors/test_dense.py",
}
CHOSEN = "test_vector or test_halfstep or full_sort or grouping"


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("shape", [name for name in SHAPES if SHAPES[name] != SHAPE])
def test_the_other_processors_shapes(shape, suite):
    words = "-m", "pytest", "-x", "-k", CHOSEN, *SUITES[suite].split()
    assert " passed" in run_python(*words, env={"ALSWR_SHAPE": shape}, cwd=ROOT).stdout
