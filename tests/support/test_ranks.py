"""The plugin that runs tests on ranks, tried on a suite that fails in every way."""

import re
from xml.etree import ElementTree

from tests.support import run_python

SUITE = """
import os, sys, time
import pytest

@pytest.fixture
def comm():
    from mpi4py import MPI
    return MPI.COMM_WORLD

def test_alone(): assert "mpi4py.MPI" not in sys.modules

@pytest.mark.mpi
class TestOnRanks:
    def test_size(self, comm, request): assert f"[{comm.size} rank" in request.node.name
    def test_one_fails(self, comm):
        assert comm.rank != 1, "only here"
        comm.Barrier()
    def test_next(self, comm): os.environ["SAME_JOB"] = str(comm.allreduce(1))
    def test_all_fail(self): raise KeyError("everywhere")
    def test_skips(self): pytest.skip("not today")
    def test_job_is_kept(self): assert os.environ["SAME_JOB"] == "2"
    def test_crashes(self, comm):
        if comm.rank == 1: os._exit(3)
        comm.Barrier()
    def test_hangs(self, comm): time.sleep(600 * comm.rank)
    def test_last(self, comm): assert comm.allreduce(1) == 2
"""


def run_suite(folder, *words, status=0):
    (folder / "test_suite.py").write_text(SUITE)
    words = "-m", "pytest", "-p", "tests.support.ranks", "--junitxml=results.xml", *words
    output = run_python(*words, cwd=folder, status=status).stdout
    cases = ElementTree.parse(folder / "results.xml").iter("testcase")
    results = {
        case.get("name"): "".join(f"{own.tag}: {own.text}" for own in case) for case in cases
    }
    return results, output


def test_each_failure_is_reported_under_its_test_and_the_next_still_runs(tmp_path):
    results, output = run_suite(tmp_path, "--ranks=2", "--rank-timeout=4", status=1)
    expected = {
        "test_alone": "$",
        "test_size[2 ranks]": "$",
        "test_one_fails[2 ranks]": "failure: rank 1: AssertionError: only here.*test_suite.py:",
        "test_next[2 ranks]": "$",
        "test_all_fail[2 ranks]": "failure: ranks 0, 1: KeyError: 'everywhere'",
        "test_skips[2 ranks]": "skipped: .*not today",
        "test_job_is_kept[2 ranks]": "$",
        "test_crashes[2 ranks]": "failure: the job crashed",
        "test_hangs[2 ranks]": "failure: rank 1 did not finish in 4 seconds",
        "test_last[2 ranks]": "$",
    }
    assert list(results) == list(expected)
    for name, pattern in expected.items():
        assert re.match(pattern, results[name], re.DOTALL), (name, output)
    assert re.search(r"line \d+ in test_hangs", output)


def test_a_named_test_runs_alone(tmp_path):
    results, _ = run_suite(tmp_path, "test_suite.py::TestOnRanks::test_size[1 rank]")
    assert results == {"test_size[1 rank]": ""}


def test_by_default_each_test_has_one_rank_and_one_other_number(tmp_path):
    counts = {}
    for name, count in re.findall(r"(\w+)\[(\d) rank", run_suite(tmp_path, "--co", "-q")[1]):
        counts[name] = counts.get(name, "") + count
    assert len(counts) == 9
    assert set(counts.values()) == {"12", "13", "14"}
