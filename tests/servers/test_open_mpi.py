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
    words = ["-m", "pytest", "--with-mpi", "-q", "-x", "-p", "no:cacheprovider", "tests/ranks"]
    env = {"MPI4PY_LIBMPI": "libmpi.so.40"}
    assert run_python(*words, ranks=3, cwd=ROOT, env=env, timeout=600).stdout.count(" passed") == 3


def test_failing_together(mpirun):
    run_python("-m", "pytest", "-q", "tests/parallel/test_world.py", cwd=ROOT)


def test_its_launcher_gets_its_library(mpirun):
    assert '"mpi_library": "Open MPI' in run_alswr("doctor", "--json", ranks=2).stdout


def test_mpichs_launcher_is_refused_its_library():
    done = run_alswr("doctor", ranks=2, env={"MPI4PY_LIBMPI": "libmpi.so.40"}, status=2)
    assert done.stderr.count("that Open MPI cannot join") == 1
    assert done.stdout == ""
