"""Ends a job whose ranks can no longer hear each other, where MPI would wait for ever.

A thread on each rank sends a heartbeat to the next rank in a ring. Kernels release the GIL, so a
rank that computes for hours keeps beating, while a cut link or a frozen host goes silent.
"""

import atexit
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from alswr.errors import InputError

TIMEOUT_SECONDS = 300.0
_BEATS_PER_TIMEOUT = 20
_ALIVE, _LEAVING = 0, 1
_OPEN_MPI_LAUNCHERS = ("orterun", "orted", "prte", "prted")


def timeout_seconds() -> float:
    """The silence that ends a job; 0 for never."""
    text = os.environ.get("ALSWR_LINK_TIMEOUT", str(TIMEOUT_SECONDS))
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"ALSWR_LINK_TIMEOUT must be seconds, or 0 for none, not {text!r}")
    return float(text)


def watch(comm: Any) -> None:
    """Collective. Guard the communicator's ranks until the process exits."""
    from mpi4py import MPI

    timeout = timeout_seconds()
    if not timeout or comm.size == 1 or MPI.Query_thread() != MPI.THREAD_MULTIPLE:
        return
    leaving = threading.Event()
    thread = threading.Thread(target=_beat, args=(comm.Dup(), timeout, leaving), daemon=True)
    thread.start()
    # These run in reverse order, and before MPI is finalised.
    atexit.register(thread.join)
    atexit.register(leaving.set)


def abort(comm: Any, status: int) -> NoReturn:
    """End every rank now."""
    sys.stderr.flush()
    time.sleep(0.2)  # a launcher drops the output that it has not yet forwarded
    # With a host out of reach, Abort waits and holds the GIL, and MPICH's mpiexec waits too
    # unless a rank dies of a signal.
    signal.alarm(5)
    comm.Abort(status)
    os._exit(status)


def _beat(ring: Any, timeout: float, leaving: threading.Event) -> None:
    before, after = (ring.rank - 1) % ring.size, (ring.rank + 1) % ring.size
    said = heard = _ALIVE
    sending = ring.isend(said, after)
    # Only time that this thread asked to sleep counts, so a suspended job survives its resumption.
    silence = 0.0
    while not (said == heard == _LEAVING):
        pause = 0.002 if leaving.is_set() else timeout / _BEATS_PER_TIMEOUT
        if leaving.is_set():
            time.sleep(pause)
        else:
            leaving.wait(pause)
        if said == _ALIVE and sending.Test():
            said = _LEAVING if leaving.is_set() else _ALIVE
            sending = ring.isend(said, after)
        silence += pause
        # A probe may only fetch a message from the network, for the next one to find.
        while ring.iprobe(before) or ring.iprobe(before):
            heard, silence = ring.recv(source=before), 0.0
        if heard == _ALIVE and silence > timeout:
            sys.stderr.write(
                f"alswr: rank {ring.rank} on {os.uname().nodename} has heard nothing from rank "
                f"{before} for {timeout:g} s (ALSWR_LINK_TIMEOUT): a link or a host is down\n"
            )
            _end_open_mpi_launcher()
            abort(ring, 1)
    sending.Wait()


def _end_open_mpi_launcher() -> None:
    """It would outlive its ranks, waiting for the lost host until TCP gave up."""
    with suppress(OSError):
        parent = os.getppid()
        if Path(f"/proc/{parent}/exe").readlink().name in _OPEN_MPI_LAUNCHERS:
            time.sleep(1)  # for the message to get out
            os.kill(parent, signal.SIGKILL)
