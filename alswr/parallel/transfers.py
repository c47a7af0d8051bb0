"""Bulk transfers between all pairs of ranks at once, so that every link runs both ways.

They are made of plain sends and receives, straight between the callers' arrays. So nothing is
packed, and no count or displacement can overflow.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from alswr.parallel import background
from alswr.parallel.partition import spans


def swap(
    comm: Any, outgoing: Sequence[np.ndarray], incoming: Sequence[np.ndarray], most_bytes: int
) -> None:
    """Collective. Send outgoing[r] to each other rank r, and fill incoming[r] from it."""
    from mpi4py import MPI

    wire, requests = _private(comm), []
    # Each rank begins with its own neighbour, so that they do not all call on the same one.
    for direction, post, arrays in (-1, wire.Irecv, incoming), (1, wire.Isend, outgoing):
        for distance in range(1, comm.size):
            peer = (comm.rank + direction * distance) % comm.size
            message = as_bytes(arrays[peer])
            requests += [post(message[a:b], peer) for a, b in spans(len(message), most_bytes)]
    background.drive(lambda: MPI.Request.Testall(requests), lambda: MPI.Request.Waitall(requests))


def meet(comm: Any) -> None:
    """Collective. A barrier that, in the background, does not spin."""
    request = comm.Ibarrier()
    background.drive(request.Test, request.Wait)


def allows_threads() -> bool:
    from mpi4py import MPI

    return MPI.Query_thread() >= MPI.THREAD_SERIALIZED


def as_bytes(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(rows).reshape(-1).view(np.uint8)


def _private(comm: Any) -> Any:
    """A twin of the communicator, on which no message of the caller's can meet one of ours."""
    twin = comm.Get_attr(_key())
    if twin is None:
        comm.Set_attr(_key(), twin := comm.Dup())
    return twin


@functools.cache
def _key() -> int:
    from mpi4py import MPI

    def free(comm: Any, key: int, twin: Any) -> None:
        twin.Free()

    return MPI.Comm.Create_keyval(delete_fn=free)
