"""Forks the loaders and the workers, watches the files, and replaces a worker that ends.

It must never run a Polars query, whose threads its children would wait for in vain.
"""

import gc
import logging
import multiprocessing
import resource
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import IO, Any

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.errors import AlswrError, InputError
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates
from alswr.parallel.threads import Threads
from alswr.progress import log
from alswr.ranking.kept_catalog import file_version
from alswr.serving.http import snapshot
from alswr.serving.http.launching import Job
from alswr.serving.http.loader import Loaded, load
from alswr.serving.http.metrics import Metrics
from alswr.serving.http.worker import STOP_SECONDS, run_worker

_POLL_SECONDS = 0.2
_FORK = multiprocessing.get_context("fork")


class _Stop(Exception):
    pass


def main(descriptor: int) -> None:
    """Takes a `Job` from the caller, and sends back the totals or an error."""
    caller = Connection(descriptor)
    with suppress(EOFError, ConnectionError):  # the caller has gone
        job = caller.recv()
        log.setLevel(job.log_level)
        log.addHandler(logging.StreamHandler())
        try:
            caller.send(Supervisor(job, caller).run())
        except AlswrError as error:
            caller.send(error)


class Supervisor:
    def __init__(self, job: Job, caller: Connection) -> None:
        self._job, self._caller = job, caller
        self._metrics = Metrics(job.options.workers + 1)
        self._listener = socket.socket(job.address[0], socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._workers: dict[int, tuple[Any, socket.socket]] = {}
        self._snapshot: IO[bytes] | None = None
        self._served: dict[str, object] = {}
        self._signals: set[int] = set()

    def run(self) -> dict[str, Any]:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, frame: self._signals.add(number))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._on_listener(self._listener.bind, self._job.address[1])
        host, port = self._listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        try:
            _prepare_for_children()
            self._reload(versions := self._versions())
            self._on_listener(self._listener.listen, socket.SOMAXCONN)
            if not self._start_workers(range(self._job.options.workers)):
                raise AlswrError("a worker ended as it started")
            log.info(f"Serving at {url}")
            self._watch(versions)
        except _Stop:
            pass
        finally:
            self._stop_workers()
        return {"url": url, **self._metrics.totals()}

    def _watch(self, tried: dict[str, object]) -> None:
        """A file is read once it has stayed the same for a moment. HUP has everything read."""
        before = tried
        while True:
            self._wait([process.sentinel for process, _ in self._workers.values()])
            self._replace_ended()
            now = self._versions()
            if signal.SIGHUP in self._signals:
                self._signals.discard(signal.SIGHUP)
                self._served.clear()
                self._reload(tried := now)
            elif now == before and now != tried:
                self._reload(tried := now)
            before = now

    def _reload(self, versions: dict[str, object]) -> None:
        changed = [name for name in versions if versions[name] != self._served.get(name, ())]
        if not changed:
            return
        loaded = self._load(changed, new := snapshot.new_file())
        if self._snapshot is None and not loaded.taken:
            raise loaded.refusals[0]
        for error in loaded.refusals:
            self._metrics.add("refused_reloads")
            log.warning(f"Still serving what was loaded before: {error.for_command_line()}")
        # What changed while it was read may have been read in part. The watch will try again.
        if not loaded.taken or (self._snapshot is not None and self._versions() != versions):
            new.close()
            return
        self._served |= {name: versions[name] for name in loaded.taken}
        old, self._snapshot = self._snapshot, new
        if old is not None:
            old.close()
            self._hand_out(list(self._workers))
            self._metrics.add("reloads")
            log.info(f"Serving the new {' and '.join(loaded.taken)}")

    def _load(self, changed: list[str], into: IO[bytes]) -> Loaded:
        ours, theirs = _FORK.Pipe()

        def run() -> None:
            self._listener.close()
            theirs.send(load(self._job, changed, self._snapshot, into))

        loader = self._fork(run)
        theirs.close()
        try:
            while not self._wait([ours]):
                self._replace_ended(into)
            return ours.recv()
        except EOFError:
            return Loaded([], [AlswrError(f"reading the {' and '.join(changed)} crashed")])
        finally:
            loader.kill()
            loader.join()

    def _start_workers(self, rows: Sequence[int], *needless: IO[bytes]) -> bool:
        for row in rows:
            ours, theirs = socket.socketpair()

            def run(row: int = row, ours: Any = ours, theirs: Any = theirs) -> None:
                for own in filter(None, (ours, self._snapshot, *needless)):
                    own.close()
                self._metrics.take_row(row + 1)
                run_worker(self._job, self._listener, theirs, self._metrics)

            self._workers[row] = self._fork(run), ours
            theirs.close()
        return self._hand_out(rows)

    def _hand_out(self, rows: Sequence[int]) -> bool:
        """Whether all of these workers came to serve the snapshot."""
        assert self._snapshot is not None
        lines, answers = [self._workers[row][1] for row in rows], 0
        for line in lines:
            with suppress(ConnectionError):
                socket.send_fds(line, [b"\1"], [self._snapshot.fileno()])
        for line in lines:
            while not self._wait([line]):
                pass
            with suppress(ConnectionError):
                answers += len(line.recv(1))
        return answers == len(lines)

    def _replace_ended(self, *needless: IO[bytes]) -> None:
        for row, (process, line) in list(self._workers.items()):
            if not process.is_alive():
                self._wait([], 0)  # a signal to the whole group ends the workers too
                log.warning(f"A worker ended with status {process.exitcode}; starting another")
                self._metrics.add("worker_restarts")
                line.close()
                if not self._start_workers([row], *needless):
                    self._wait([])

    def _stop_workers(self) -> None:
        self._listener.close()
        for _, line in self._workers.values():
            line.close()
        for process, _ in self._workers.values():
            process.join(2 * STOP_SECONDS)
            process.kill()

    def _fork(self, function: Callable[[], None]) -> Any:
        def run() -> None:
            # A line stays open for as long as any process has it.
            self._caller.close()
            for _, line in self._workers.values():
                line.close()
            function()

        (process := _FORK.Process(target=run)).start()
        return process

    def _wait(self, objects: list[Any], seconds: float = _POLL_SECONDS) -> bool:
        """Whether any is ready. The caller sends nothing more, so its line is ready at its end."""
        ready = wait([self._caller, *objects], seconds)
        if self._caller in ready or self._signals - {signal.SIGHUP}:
            raise _Stop
        return bool(ready)

    def _versions(self) -> dict[str, object]:
        sources = {name: own for name, own in self._job.sources.items() if name != "past"}
        return {name: isinstance(own, str) and file_version(own) for name, own in sources.items()}

    def _on_listener(self, function: Callable[[Any], None], argument: object) -> None:
        try:
            function(argument)
        except OSError as error:
            options = self._job.options
            raise InputError(
                f"cannot listen on {options.host}, port {options.port}: {error.strerror}",
                option="port",
            ) from None


def _prepare_for_children() -> None:
    """They share what is loaded here, as long as the collector does not write to it."""
    with suppress(ValueError, OSError):  # each connection is an open file
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    one = np.ones((1, 1))
    Candidates(one).best(Threads(1), one, CandidateFilter(1, SparseRows.empty(1, 1)))
    gc.freeze()
    gc.set_threshold(20_000)  # a batch of requests makes thousands of objects, and few cycles
