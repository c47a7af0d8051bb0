"""Every rank runs every test in this folder."""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from alswr.parallel.group import Group


@pytest.fixture
def comm():
    from mpi4py import MPI

    return MPI.COMM_WORLD


@pytest.fixture
def group(comm):
    return Group(comm)


@pytest.fixture
def folder(comm):
    """A temporary folder that all ranks share."""
    path = Path(comm.bcast(tempfile.mkdtemp() if comm.rank == 0 else None))
    yield path
    comm.Barrier()
    if comm.rank == 0:
        shutil.rmtree(path)


@pytest.fixture
def write(comm, folder):
    """write(name, text or bytes) puts a file in the shared folder and gives its path."""

    def write_once(name, content):
        path = folder / name
        comm.Barrier()
        if comm.rank == 0:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        comm.Barrier()
        return path

    return write_once


def pytest_runtest_logreport(report):
    """The other ranks would wait for ever for one whose test failed."""
    if report.failed:
        from mpi4py import MPI

        if MPI.COMM_WORLD.size > 1:
            print(f"FAILED {report.nodeid}\n{report.longreprtext}", file=sys.__stderr__, flush=True)
            MPI.COMM_WORLD.Abort(1)
