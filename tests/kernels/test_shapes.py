import pytest

from alswr.kernels.shape import SHAPE, SHAPES
from tests.support import ROOT, run_python

SUITES = ["tests/kernels/test_vector.py", "tests/algorithms/test_halfstep.py"]


@pytest.mark.parametrize("shape", [name for name in SHAPES if SHAPES[name] != SHAPE])
def test_the_solvers_in_the_other_processors_shapes(shape):
    done = run_python("-m", "pytest", "-q", "-x", *SUITES, env={"ALSWR_SHAPE": shape}, cwd=ROOT)
    assert " passed" in done.stdout
