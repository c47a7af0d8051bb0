"""Turns running out of memory into one message.

Under `ulimit -v`, Polars and LLVM abort the process where an allocation fails. Only another
process can explain that, so the command then runs in a child. Nothing heavy is imported here.
"""

import ctypes
import os
import re
import resource
import signal
import sys
import tempfile

from alswr.errors import AlswrError
from alswr.parallel.launcher import Launcher

# How the loader, threads, Rust, LLVM and C++ word a failed allocation.
_SIGNS = re.compile(
    r"out of memory|memory allocation|allocate|bad_alloc|MemoryError|failed to map|new thread"
    r"|spawn.*thread|temporarily unavailable|load shared object|cannot be loaded",
    re.IGNORECASE,
)
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS)
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP)
_PR_SET_PDEATHSIG, _M_ARENA_MAX = 1, -8
_SI_KERNEL = 0x80


def process_limit() -> int | None:
    """The bytes that `ulimit -v` or `ulimit -d` allows."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def is_out_of_memory(error: BaseException | None) -> bool:
    if error is None or isinstance(error, MemoryError):
        return error is not None
    is_sign = process_limit() is not None and _SIGNS.search(str(error)) is not None
    return is_sign or is_out_of_memory(error.__context__)


def out_of_memory() -> str:
    remedy = "share the work among more hosts, or use less data or fewer factors"
    if (limit := process_limit()) is None:
        return f"out of memory; {remedy}"
    return (
        f"out of memory: ulimit allows this process {limit / 1e9:.1f} GB, which counts what "
        f"libraries and threads reserve; raise the limit, lower --threads, {remedy}"
    )


def supervise_if_limited() -> None:
    """Under a limit, fork. The child returns, and the parent exits when the child has ended."""
    if sys.platform != "linux" or process_limit() is None or sys.stderr is None:
        return
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 2)  # each arena reserves 64 MB
    if launcher := Launcher.find():  # it judges crowding by the parent, which is about to change
        waits = {name: on for name, on in launcher.settings().items() if "YIELD" in name.upper()}
        os.environ.update(waits | os.environ)
    # What native code says waits here, as its last words about an allocation are only noise.
    with tempfile.TemporaryFile() as native:
        watched = {*_PASSED_ON, signal.SIGCHLD}
        before = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
        if not (child := os.fork()):
            libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
            os.dup2(native.fileno(), 2)
            return
        status = _wait(child, watched)
        native.seek(0)
        said = native.read().decode(errors="replace")
    if status and _SIGNS.search(said):
        is_told = status == AlswrError.exit_status and "OpenBLAS" not in said
        said, status = "" if is_told else f"alswr: error: {out_of_memory()}\n", 1
    elif -status in _CRASHES:
        said += f"alswr: error: {signal.strsignal(-status)}, most likely {out_of_memory()}\n"
        status = AlswrError.exit_status
    print(said, end="", file=sys.stderr, flush=True)
    os._exit(status if status >= 0 else 128 - status)


def _wait(child: int, watched: set[signal.Signals]) -> int:
    while True:
        received = signal.sigwaitinfo(watched)
        if received.si_signo == signal.SIGCHLD:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
        elif received.si_code != _SI_KERNEL:  # the terminal's signals reach the child too
            os.kill(child, received.si_signo)
