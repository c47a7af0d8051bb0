import os
import signal

import pytest

from alswr.parallel import stopping
from alswr.parallel.group import Group
from tests.support import run_python

START = """
import os, signal, sys, time
from alswr.errors import InputError
from alswr.parallel.world import fail_together, launched_world
try:
    comm = launched_world()
except InputError as error:
    print(error, file=sys.stderr)
    sys.exit(2)
"""


def test_copies_of_rank_0_are_refused_with_the_remedy():
    srun = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0"}
    done = run_python("-c", START + "print('work')", env=srun, status=2)
    assert "srun --mpi=pmi2" in done.stderr
    assert done.stdout == ""


def test_a_missing_library_is_named():
    env = {"PMI_SIZE": "2", "MPI4PY_LIBMPI": "/absent/libmpi.so"}
    assert "pip install mpich" in run_python("-c", START, env=env, status=2).stderr


@pytest.mark.parametrize(("failing", "patience"), [("True", 5), ("comm.rank == 1", 0.1)])
def test_a_failure_is_reported_once_and_ends_every_rank(failing, patience):
    program = f"""
if {failing}:
    fail_together(comm, lambda: print("the cause", file=sys.stderr), 2, {patience})
    sys.exit(2)
comm.Barrier()
"""
    done = run_python("-c", START + program, ranks=3, status=2)
    assert done.stderr.count("the cause") == 1


def test_a_busy_rank_is_left_alone_and_a_frozen_one_ends_the_job():
    program = """
if comm.rank == 1:
    time.sleep(1.5)
comm.Barrier()
if comm.rank == 1:
    print("survived", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
comm.Barrier()
"""
    is_open_mpi = "openmpi" in os.environ.get("ALSWR_TEST_MPIEXEC", "")
    status = -signal.SIGKILL if is_open_mpi else 1
    done = run_python(
        "-c", START + program, ranks=2, env={"ALSWR_LINK_TIMEOUT": "1"}, status=status
    )
    assert "survived" in done.stdout
    assert "heard nothing from rank 1 for 1 s" in done.stderr


def test_signals_are_recorded_only_inside_the_block():
    before = signal.getsignal(signal.SIGTERM)
    with stopping.deferred():
        assert stopping.requested(Group()) is None
        os.kill(os.getpid(), signal.SIGTERM)
        assert stopping.requested(Group()) == "SIGTERM"
    assert stopping.requested(Group()) is None
    assert signal.getsignal(signal.SIGTERM) == before
