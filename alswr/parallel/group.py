"""The ranks that work on one job. Every collective call goes through here."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from alswr.errors import AlswrError, InputError
from alswr.parallel import transfers
from alswr.parallel.background import Pending, is_background
from alswr.parallel.cores import Allowance
from alswr.parallel.partition import Partition, offsets
from alswr.parallel.threads import Threads
from alswr.parallel.transfers import as_bytes
from alswr.progress import log
from alswr.settings import check_number

# Libraries older than MPI-4 overflow at 2³¹ counts or displacements.
ROUND_BYTES = 1 << 28
# Up to this size latency matters most, and the library's own collectives take the fewest steps.
_SMALL_BYTES = 1 << 17


class Group:
    """An mpi4py communicator, or one process if it is None.

    Creating a group is collective, and so is every method but `alone`, `share`, `say` and `detail`.
    """

    def __init__(self, comm: Any = None, threads: int | None = None) -> None:
        self.comm = comm
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()
        self.round_bytes = int(os.environ.get("ALSWR_ROUND_BYTES", ROUND_BYTES))
        self.wait_seconds = 0.0
        self.exchange_seconds = 0.0
        self.bytes_received = self._hosts = 0
        self._last_task: Pending | None = None
        if threads is None:
            mine = Allowance.here()
            threads = mine.threads(self.gather_on_host(mine))
        check_number("threads", threads, 1, 4096, whole=True)
        self.threads = Threads(threads)

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def alone(self) -> Group:
        """A group of only this rank, with as many threads."""
        return Group(None, self.threads.count)

    def share(self, total: int) -> Partition:
        """The partition that gives every rank an equal block of so many rows."""
        return Partition.even(total, self.rank, self.size)

    def say(self, message: str) -> None:
        """Log a message once for the whole group. Options in it are worded as in an error."""
        if self.is_root:
            log.info(InputError(message))

    def detail(self, message: str) -> None:
        """Log a decision that only --verbose shows."""
        if self.is_root:
            log.debug(message)

    @contextmanager
    def agreed(self) -> Iterator[None]:
        """Raise the lowest rank's expected error on every rank. The block must not communicate."""
        failure: AlswrError | None = None
        try:
            yield
        except AlswrError as error:
            failure = error
        failures = self.gather_all(failure)
        failures[self.rank] = failure
        for first in failures:
            if first is not None:
                raise first

    def barrier(self) -> None:
        if self.size > 1:
            with self._communicating(waiting=True):
                self.comm.Barrier()

    def broadcast[Value](self, value: Value, root: int = 0) -> Value:
        """The root's small Python object."""
        if self.size == 1:
            return value
        with self._communicating(waiting=True):
            return self.comm.bcast(value, root=root)

    def gather_all[Value](self, value: Value) -> list[Value]:
        """Every rank's small Python object, in rank order."""
        if self.size == 1:
            return [value]
        with self._communicating(waiting=True):
            return self.comm.allgather(value)

    def gather_on_host[Value](self, value: Value) -> list[Value]:
        """The small Python objects of the ranks on this rank's host."""
        host = os.uname().nodename
        return [theirs for name, theirs in self.gather_all((host, value)) if name == host]

    def host_count(self) -> int:
        if not self._hosts:
            self._hosts = len(set(self.gather_all(os.uname().nodename)))
        return self._hosts

    def partition(self, rows: int) -> Partition:
        """The partition in which this rank owns `rows` rows."""
        return Partition(offsets(self.gather_all(rows)), self.rank)

    def sum(self, values: Any) -> Any:
        """The elementwise sum over ranks of a number or an array."""
        total = np.array(values, order="C")
        flat = total.reshape(-1)
        if self.size > 1 and flat.nbytes <= min(_SMALL_BYTES, self.round_bytes):
            with self._communicating(flat.nbytes):
                self.comm.Allreduce(flat.copy(), flat)
        elif self.size > 1:
            shares = self.share(len(flat))
            own = self.sum_scattered(flat, shares).astype(flat.dtype, copy=False)
            self.allgatherv(own, shares, flat)
        return total if total.ndim else total.item()

    def sum_scattered(self, values: np.ndarray, partition: Partition) -> np.ndarray:
        """This rank's block of the elementwise sum over ranks. A lone rank gets its own array."""
        if self.size == 1:
            return values
        blocks = np.split(values, partition.bounds[1:-1])
        parts = np.empty((self.size, *blocks[self.rank].shape), values.dtype)
        self.swap(blocks, list(parts))
        return parts.sum(axis=0)

    def allgatherv(
        self, rows: np.ndarray, partition: Partition | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Every rank's rows, joined in rank order. A lone rank gets its own array, not a copy."""
        if self.size == 1:
            return rows
        partition, rows = partition or self.partition(len(rows)), np.ascontiguousarray(rows)
        if out is None:
            out = np.empty((partition.total, *rows.shape[1:]), rows.dtype)
        if out.nbytes > min(_SMALL_BYTES, self.round_bytes):
            self.swap([rows] * self.size, np.split(out, partition.bounds[1:-1]))
            return out
        counts = partition.counts * rows.itemsize * math.prod(rows.shape[1:])
        with self._communicating(out.nbytes - rows.nbytes):
            self.comm.Allgatherv(as_bytes(rows), [as_bytes(out), counts])
        return out

    def alltoall(self, counts: np.ndarray) -> np.ndarray:
        """Given a count for each rank, the count that each rank has for this one."""
        theirs = np.array(counts, np.int64)
        if self.size > 1:
            with self._communicating(waiting=True):
                self.comm.Alltoall(theirs.copy(), theirs)
        return theirs

    def alltoallv(
        self,
        rows: np.ndarray,
        send_counts: np.ndarray,
        receive_counts: np.ndarray,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """Send consecutive runs of rows to each rank in turn. A lone rank gets its own array."""
        if self.size == 1:
            return rows
        if out is None:
            out = np.empty((int(np.sum(receive_counts)), *rows.shape[1:]), rows.dtype)
        outgoing = np.split(rows, np.cumsum(send_counts))[: self.size]
        self.swap(outgoing, np.split(out, np.cumsum(receive_counts))[: self.size])
        return out

    def swap(self, outgoing: Sequence[np.ndarray], incoming: Sequence[np.ndarray]) -> None:
        """Send outgoing[r] to each rank r, and fill the contiguous incoming[r] from it."""
        own = incoming[self.rank]
        if own is not outgoing[self.rank]:
            own[...] = outgoing[self.rank]
        if self.size > 1:
            received = sum(part.nbytes for part in incoming) - own.nbytes
            with self._communicating(received, spins=False):
                transfers.swap(self.comm, outgoing, incoming, self.round_bytes)

    def in_background[Value](self, task: Callable[[], Value]) -> Callable[[], Value]:
        """Start a task that communicates. Returns a function that waits for its result.

        Tasks run one at a time, in order. Any other communication first waits for them all, so
        every rank still makes its calls in the same order.
        """
        inline = self.size == 1 or is_background() or not transfers.allows_threads()
        pending = Pending(task, self._last_task, inline=inline)
        if not inline:
            self._last_task = pending
        return lambda: self._await(pending)

    def _await[Value](self, pending: Pending[Value]) -> Value:
        started = time.perf_counter()
        value = pending.result()
        if not is_background():
            self.exchange_seconds += time.perf_counter() - started
            if pending is self._last_task:
                self._last_task = None
        return value

    @contextmanager
    def _communicating(
        self, received: int = 0, *, waiting: bool = False, spins: bool = True
    ) -> Iterator[None]:
        if is_background():
            if spins:
                transfers.meet(self.comm)
        elif self._last_task is not None:
            self._await(self._last_task)
        started = time.perf_counter()
        yield
        self.bytes_received += int(received)
        if is_background():
            return
        if waiting:
            self.wait_seconds += time.perf_counter() - started
        else:
            self.exchange_seconds += time.perf_counter() - started
