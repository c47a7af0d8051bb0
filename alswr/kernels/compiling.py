"""The decorators that compile kernels, and a cache that many ranks can share.

Numba's own cache notices edits only in a kernel's own file, takes no lock, and fails without a
writable folder. Ours is named after all kernel sources, and one process compiles while the others
wait and then load.
"""

import fcntl
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from alswr.kernels.shape import SHAPE
from alswr.progress import log

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_lock_is_held = False


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile, on first use, a function that Python calls. It cannot allocate arrays."""
    folder = cache_folder()
    users_setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        dispatcher: Any = numba.njit(cache=folder is not None, **_OPTIONS)(function)  # type: ignore[call-overload]
    finally:
        numba.config.CACHE_DIR = users_setting  # type: ignore[attr-defined]
    dispatcher.compile = _locked(folder)(dispatcher.compile)
    # Loading normally begins by importing all of Numba's library, which takes longer than a small
    # job does. Kernels that allocate nothing need none of it.
    if folder is not None:
        dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return dispatcher


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, and that LLVM inlines into them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)  # type: ignore[call-overload]


@functools.cache
def cache_folder() -> Path | None:
    """The first usual place that can be written and locked. With none, every run compiles."""
    sources = hashlib.sha256(f"{SHAPE}{numba.__version__}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        sources.update(source.read_bytes())
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    preferred = Path(os.environ.get("ALSWR_CACHE_DIR") or Path(user_cache, "alswr"))
    for place in (preferred, Path(tempfile.gettempdir(), f"alswr-{os.getuid()}")):
        try:
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The cache holds machine code, so a folder that another user made is not trusted.
            if place.lstat().st_uid != os.getuid() and place != preferred:
                continue
            folder = place / sources.hexdigest()[:16]
            folder.mkdir(exist_ok=True)
            with (folder / "probe").open("w") as probe:
                fcntl.flock(probe, fcntl.LOCK_SH)
        except OSError:
            continue
        return folder
    return None


@contextmanager
def _locked(folder: Path | None) -> Iterator[None]:
    global _lock_is_held
    with global_compiler_lock:
        if folder is None or _lock_is_held:
            yield
            return
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _lock_is_held = True
            try:
                with event.install_listener("numba:compile", _Announcer()):
                    yield
            finally:
                _lock_is_held = False


class _Announcer(event.Listener):
    def on_start(self, event: Any) -> None:
        _announce()

    def on_end(self, event: Any) -> None:
        pass


@functools.cache
def _announce() -> None:
    log.info(f"Compiling kernels for {SHAPE.name}. Later runs load them from {cache_folder()}")
