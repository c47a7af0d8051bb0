"""Starts the supervisor in a fresh process, and waits for it.

Workers are forked, so that they share their code and kernels. Polars' threads do not survive a
fork, and the caller's process may have started them.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from multiprocessing import Pipe
from typing import Any

from alswr.errors import AlswrError, InputError, import_extra
from alswr.io.options import ReadOptions
from alswr.progress import log
from alswr.serving.http.access import address_of, token_of
from alswr.serving.http.options import ServeOptions

_LIBRARIES = ("msgspec", "uvicorn", "httptools", "uvloop", "prometheus_client")
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from alswr.serving.http.supervisor import main; main(int(sys.argv[1]))"
)
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Job:
    options: ServeOptions
    reading: ReadOptions
    sources: dict[str, str | bytes]
    """The `model`, and any `items` and `past`: a place, or the pickle of an object."""
    address: tuple[socket.AddressFamily, Any]
    token: bytes | None = field(repr=False)
    threads: int | None
    log_level: int

    def source(self, name: str) -> Any:
        given = self.sources[name]
        return given if isinstance(given, str) else pickle.loads(given)


def run_server(
    model: object, options: ServeOptions, reading: ReadOptions, threads: int | None
) -> dict[str, Any]:
    """Until TERM or Ctrl-C. Gives the totals."""
    token = token_of(options)
    address = address_of(options, has_token=token is not None)
    for library in _LIBRARIES:
        import_extra(library, "serve")
    given = {"model": model, "items": options.items, "past": options.past}
    sources = {name: _packed(name, own) for name, own in given.items() if own is not None}
    options = replace(options, items=None, past=None)
    job = Job(options, reading, sources, address, token, threads, log.getEffectiveLevel())
    ours, theirs = Pipe()
    words = [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *sys.path]
    started = subprocess.Popen(words, pass_fds=[theirs.fileno()], env=os.environ | _ONE_THREAD)
    theirs.close()
    with started as supervisor, ours, _passing_signals(supervisor) as received:
        try:
            ours.send(job)
            result = ours.recv()
        except EOFError, ConnectionError:
            result = {} if received else AlswrError("the server ended unexpectedly")
    if isinstance(result, Exception):
        raise result
    return result


def _packed(name: str, source: Any) -> str | bytes:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    try:
        return pickle.dumps(source)
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise InputError(f"{name} cannot be sent to the server: {error}", option=name) from None


@contextmanager
def _passing_signals(supervisor: subprocess.Popen) -> Iterator[list[int]]:
    received: list[int] = []

    def forward(number: int, frame: object) -> None:
        if number != signal.SIGHUP:
            received.append(number)
        with suppress(OSError):
            supervisor.send_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) if is_main else ()
    before = {number: signal.signal(number, forward) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
