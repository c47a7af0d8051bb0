"""A test marked `mpi` runs on every rank. Any other runs alone, and its `comm` is None."""

import pytest
from hypothesis import settings

from alswr.parallel.group import Group

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def comm(request):
    if not request.node.get_closest_marker("mpi"):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


@pytest.fixture
def group(comm):
    return Group(comm)


@pytest.fixture
def folder(comm, tmp_path):
    """A temporary folder that all ranks share."""
    return tmp_path if comm is None else comm.bcast(tmp_path)


@pytest.fixture
def write(comm, folder):
    """write(name, text or bytes) puts a file in the shared folder and gives its path."""

    def wait_for_all():
        if comm is not None:
            comm.Barrier()

    def write_once(name, content):
        path = folder / name
        wait_for_all()
        if comm is None or comm.rank == 0:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        wait_for_all()
        return path

    return write_once
