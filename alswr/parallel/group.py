"""The ranks that work on one job. Every collective call goes through here."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from alswr.errors import AlswrError
from alswr.parallel.cores import Allowance
from alswr.parallel.partition import Partition, offsets, spans
from alswr.parallel.threads import Threads
from alswr.progress import log
from alswr.settings import check_number

Value = TypeVar("Value")

# Libraries older than MPI-4 overflow at 2³¹ counts or displacements.
ROUND_BYTES = 1 << 28


class Group:
    """An mpi4py communicator, or one process if it is None.

    Creating a group is collective, and so is every method but `say`.
    """

    def __init__(self, comm: Any = None, threads: int | None = None) -> None:
        self.comm = comm
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()
        self.round_bytes = int(os.environ.get("ALSWR_ROUND_BYTES", ROUND_BYTES))
        self.wait_seconds = 0.0
        self.exchange_seconds = 0.0
        self.bytes_received = 0
        if threads is None:
            mine = Allowance.here()
            threads = mine.threads(self.gather_on_host(mine))
        check_number("threads", threads, 1, 4096, whole=True)
        self.threads = Threads(threads)

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def say(self, message: str) -> None:
        """Log a message once for the whole group."""
        if self.is_root:
            log.info(message)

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

    def broadcast(self, value: Value, root: int = 0) -> Value:
        """The root's small Python object."""
        if self.size == 1:
            return value
        with self._communicating(waiting=True):
            return self.comm.bcast(value, root=root)

    def gather_all(self, value: Value) -> list[Value]:
        """Every rank's small Python object, in rank order."""
        if self.size == 1:
            return [value]
        with self._communicating(waiting=True):
            return self.comm.allgather(value)

    def gather_on_host(self, value: Value) -> list[Value]:
        """The small Python objects of the ranks on this rank's host."""
        host = os.uname().nodename
        return [theirs for name, theirs in self.gather_all((host, value)) if name == host]

    def partition(self, rows: int) -> Partition:
        """The partition in which this rank owns `rows` rows."""
        return Partition(offsets(self.gather_all(rows)), self.rank)

    def sum(self, values: Any) -> Any:
        """The elementwise sum over ranks of a number or an array, by Allreduce."""
        total = np.array(values, order="C")
        if self.size > 1:
            flat = total.reshape(-1)
            for start, stop in spans(flat.size, max(1, self.round_bytes // flat.itemsize)):
                with self._communicating(flat[start:stop].nbytes):
                    self.comm.Allreduce(flat[start:stop].copy(), flat[start:stop])
        return total if total.ndim else total.item()

    def sum_scattered(self, values: np.ndarray, partition: Partition) -> np.ndarray:
        """This rank's block of the elementwise sum over ranks. A lone rank gets its own array."""
        if self.size == 1:
            return values
        parts = self.alltoallv(values, partition.counts, np.full(self.size, partition.size))
        return parts.reshape(self.size, *parts[: partition.size].shape).sum(axis=0)

    def allgatherv(
        self, rows: np.ndarray, partition: Partition | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Every rank's rows, joined in rank order. A lone rank gets its own array, not a copy."""
        if self.size == 1:
            return rows
        partition = partition or self.partition(len(rows))
        if out is None:
            out = np.empty((partition.total, *rows.shape[1:]), rows.dtype)
        blocks = Partition(partition.bounds * _row_bytes(rows), self.rank)
        mine, joined = _bytes(rows), _bytes(out)
        sent = 0
        for start, stop in spans(blocks.total, self.round_bytes):
            counts = blocks.overlap(start, stop)
            with self._communicating(stop - start - counts[self.rank]):
                self.comm.Allgatherv(
                    mine[sent : sent + counts[self.rank]], [joined[start:stop], counts]
                )
            sent += counts[self.rank]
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
        sending = np.asarray(send_counts, np.int64) * _row_bytes(rows)
        receiving = np.asarray(receive_counts, np.int64) * _row_bytes(rows)
        sizes = self.gather_all((int(max(sending.sum(), receiving.sum())), int(sending.max())))
        if max(total for total, _ in sizes) <= self.round_bytes:
            self._alltoallv_round(_bytes(rows), sending, _bytes(out), receiving)
            return out
        # Displacements overflow too, so each round is packed into buffers of its own.
        sources = np.split(_bytes(rows), np.cumsum(sending)[:-1])
        targets = np.split(_bytes(out), np.cumsum(receiving)[:-1])
        longest = max(message for _, message in sizes)
        for start, stop in spans(longest, max(1, self.round_bytes // self.size)):
            counts = np.clip(receiving, start, stop) - start
            received = np.empty(counts.sum(), np.uint8)
            packed = np.concatenate([source[start:stop] for source in sources])
            self._alltoallv_round(packed, np.clip(sending, start, stop) - start, received, counts)
            for target, part in zip(targets, np.split(received, np.cumsum(counts)), strict=False):
                target[start:stop] = part
        return out

    def _alltoallv_round(
        self, source: np.ndarray, sending: np.ndarray, target: np.ndarray, receiving: np.ndarray
    ) -> None:
        with self._communicating(receiving.sum() - receiving[self.rank]):
            self.comm.Alltoallv([source, sending], [target, receiving])

    @contextmanager
    def _communicating(self, received: int = 0, *, waiting: bool = False) -> Iterator[None]:
        started = time.perf_counter()
        yield
        if waiting:
            self.wait_seconds += time.perf_counter() - started
        else:
            self.exchange_seconds += time.perf_counter() - started
        self.bytes_received += int(received)


def _row_bytes(rows: np.ndarray) -> int:
    return rows.itemsize * int(np.prod(rows.shape[1:]))


def _bytes(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(rows).reshape(-1).view(np.uint8)
