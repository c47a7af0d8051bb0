import pytest

from tests.support import ROOT, run_python


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_collective_suite(ranks):
    words = ["-m", "pytest", "--only-mpi", "-q", "-x", "-p", "no:cacheprovider", "-m", "mpi"]
    done = run_python(*words, ranks=ranks, cwd=ROOT, timeout=600)
    assert done.stdout.count(" passed") == ranks
