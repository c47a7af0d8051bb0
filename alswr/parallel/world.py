"""Finds the ranks that a launcher started, and ends them together."""

import os
import sys
import traceback
from types import TracebackType
from typing import Any

from alswr.parallel.group import Group

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def launched_world() -> Any:
    """MPI's world under a launcher. Otherwise None, and no MPI library is loaded."""
    if not any(int(os.environ.get(name, 1)) > 1 for name in _SIZE_VARIABLES):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


def join(comm: Any, threads: int | None) -> Group:
    """Collective. The group for a call. From here on a crash on one rank aborts them all."""
    if comm is not None and comm.Get_size() > 1:

        def abort(kind: type, error: BaseException, trace: TracebackType | None) -> None:
            traceback.print_exception(kind, error, trace)
            sys.stderr.flush()
            comm.Abort(1)

        sys.excepthook = abort
    return Group(comm, threads)
