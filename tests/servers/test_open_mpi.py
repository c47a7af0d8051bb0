"""Open MPI beside the MPICH wheel."""

import os

import pytest

from tests.support import ROOT, run_alswr, run_python

OPEN_MPI = os.environ.get("ALSWR_TEST_OPEN_MPI")
pytestmark = [pytest.mark.server, pytest.mark.skipif(not OPEN_MPI, reason="no Open MPI")]


@pytest.fixture
def mpirun(monkeypatch):
    monkeypatch.setenv("ALSWR_TEST_MPIEXEC", OPEN_MPI)


def test_collective_suite(mpirun):
    words = ["-m", "pytest", "-x", "-p", "no:cacheprovider", "-m", "mpi", "--ranks=3"]
    env = {"MPI4PY_LIBMPI": "libmpi.so.40"}
    assert " passed" in run_python(*words, cwd=ROOT, env=env, timeout=1800).stdout


def test_failing_together(mpirun):
    run_python("-m", "pytest", "tests/parallel/test_world.py", cwd=ROOT)


def test_its_launcher_gets_its_library(mpirun):
    assert '"mpi_library": "Open MPI' in run_alswr("doctor", "--json", ranks=2).stdout


def test_mpichs_launcher_is_refused_its_library():
    done = run_alswr("doctor", ranks=2, env={"MPI4PY_LIBMPI": "libmpi.so.40"}, status=2)
    assert done.stderr.count("that Open MPI cannot join") == 1
    assert done.stdout == ""


def test_counts_and_displacements_past_2_to_the_31(mpirun):
    program = """
import numpy as np
from alswr.parallel.group import Group
from alswr.parallel.world import launched_world

group = Group(launched_world())
rows = np.empty((4_200_000 if group.is_root else 10, 128), np.float32)
rows[:] = np.arange(len(rows), dtype=np.float32)[:, None]
expected = np.concatenate([np.arange(4_200_000), np.arange(10)])
whole = group.allgatherv(rows)
assert (whole[:, 0] == expected).all() and (whole[:, -1] == expected).all()
whole[:] = -1
receiving = np.array([4_200_000, 10]) * group.rank
group.alltoallv(rows, np.array([0, len(rows)]), receiving, whole[: receiving.sum()])
assert group.is_root or (whole[:, -1] == expected).all()
"""
    run_python("-c", program, ranks=2)
