"""Finds the ranks that a launcher started, and ends them together."""

import functools
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from importlib.metadata import distributions
from types import TracebackType
from typing import Any, NoReturn

from alswr.errors import InputError
from alswr.parallel.background import all_end_within
from alswr.parallel.group import Group
from alswr.parallel.launcher import Launcher
from alswr.parallel.watchdog import abort, timeout_seconds, watch

_FAILURE_TAG = 32767  # the largest that every MPI library allows


@functools.cache
def launched_world() -> Any:
    """Collective. MPI's world under a launcher. Otherwise None, and no MPI library is loaded.

    Ranks that cannot join each other are refused: the first raises InputError, the others exit.
    """
    launcher = Launcher.find()
    if launcher is None:
        return None
    try:
        world = _start(launcher)
    except InputError:
        if launcher.rank == 0:
            raise
        _leave_quietly()
    watch(world)
    return world if world.size > 1 else None


def join(comm: Any, threads: int | None) -> Group:
    """Collective. The group for a call. From here on a crash on one rank aborts them all."""
    if comm is not None and comm.Get_size() > 1:

        def crash(kind: type, error: BaseException, trace: TracebackType | None) -> None:
            traceback.print_exception(kind, error, trace)
            abort(comm, 1)

        sys.excepthook = crash
    return Group(comm, threads)


def fail_together(comm: Any, report: Callable[[], None], status: int, patience: float = 5) -> None:
    """Report a failure once. Returns if every rank calls this in time, and else aborts the job.

    It uses no collective call, which could be matched with one that the others are waiting in.
    """
    if comm is None or comm.size == 1:
        report()
        return
    # A second signal must not change the exit status: TERM arrives twice under mpiexec.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    if not all_end_within(patience):
        time.sleep(patience * comm.rank / comm.size)  # so that one message is printed
        report()
        abort(comm, status)
    if comm.rank == 0:
        others = range(1, comm.size)
        arrived = _hear_from(comm, others, patience)
        report()
        if not arrived:
            abort(comm, status)
        sys.stderr.flush()
        for rank in others:
            comm.send(None, rank, _FAILURE_TAG)
        return
    sending = comm.isend(None, 0, _FAILURE_TAG)
    # Lower ranks give up sooner, so that one message is printed.
    if not _hear_from(comm, range(1), patience * (1.2 + comm.rank / comm.size)):
        report()
        abort(comm, status)
    sending.Wait()


def _hear_from(comm: Any, ranks: range, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    for rank in ranks:
        while not comm.iprobe(rank, _FAILURE_TAG):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.002)
        comm.recv(source=rank, tag=_FAILURE_TAG)
    return True


def _start(launcher: Launcher) -> Any:
    import mpi4py

    timeout_seconds()
    users_choice = "MPI4PY_LIBMPI" in os.environ
    os.environ.update(launcher.settings() | os.environ)
    if launcher.protocol == "pmi":
        # MPICH would turn to the PMIx server of an outer launcher, such as the srun of a shell.
        for name in [name for name in os.environ if name.startswith("PMIX_")]:
            del os.environ[name]
    # The wrong library crashes as it starts, so it is looked at first.
    mpi4py.rc(initialize=False, finalize=True)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        where = f" at MPI4PY_LIBMPI={os.environ['MPI4PY_LIBMPI']}" if users_choice else ""
        raise InputError(
            f"{launcher.name} started several ranks, but no MPI library was found{where}. Load "
            "your site's MPI module, set MPI4PY_LIBMPI=/path/to/libmpi.so, or `pip install mpich`"
        ) from error
    library = MPI.get_vendor()[0]
    mismatch = InputError(
        f"{launcher.name} started ranks that {library} cannot join, "
        f"so each would do the whole job alone. {launcher.remedy()}"
    )
    is_wheel = library == "MPICH" and not users_choice and any(distributions(name="mpich"))
    if not launcher.can_start(library, is_wheel=is_wheel):
        raise mismatch
    if not MPI.Is_initialized():
        MPI.Init_thread()
    if MPI.COMM_WORLD.size == 1 and launcher.size is not None:
        raise mismatch
    MPI.COMM_WORLD.Set_errhandler(MPI.ERRORS_RETURN)
    return MPI.COMM_WORLD


def _leave_quietly() -> NoReturn:
    time.sleep(2)  # a launcher may kill the first rank, yet to speak, when this one exits
    raise SystemExit(InputError.exit_status)
