"""The decorators that compile kernels, and a cache that many ranks can share.

Numba's own cache notices edits only in a kernel's own file, takes no lock, and fails without a
writable folder. Ours is named after the kernel's file and all that it imports, and one process
compiles while the others wait and then load.
"""

import fcntl
import functools
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from alswr.kernels.shape import SHAPE
from alswr.progress import log

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"from alswr\.kernels[\w.]* import (?:\([^)]*\)|.*)")
_lock_is_held = False


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile, on first use, a function that Python calls. It cannot allocate arrays."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)  # type: ignore[call-overload]
    dispatcher.compile = functools.partial(_load_or_compile, dispatcher)
    return dispatcher


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, and that LLVM inlines into them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)  # type: ignore[call-overload]


@functools.cache
def cache_folder() -> Path | None:
    """The first usual place that can be written and locked. With none, every run compiles."""
    target = hashlib.sha256(f"{SHAPE}{numba.__version__}".encode())
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    preferred = Path(os.environ.get("ALSWR_CACHE_DIR") or Path(user_cache, "alswr"))
    for place in (preferred, Path(tempfile.gettempdir(), f"alswr-{os.getuid()}")):
        try:
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The cache holds machine code, so a folder that another user made is not trusted.
            if place.lstat().st_uid != os.getuid() and place != preferred:
                continue
            folder = place / target.hexdigest()[:16]
            folder.mkdir(exist_ok=True)
            with (folder / "probe").open("a+") as probe:
                fcntl.flock(probe, fcntl.LOCK_SH)
        except OSError:
            continue
        log.debug(f"Kernels are for {SHAPE.name}, and are kept in {folder}")
        return folder
    return None


@functools.cache
def _digest(source: Path) -> str:
    """Of a file, and of the kernels' files that it imports, directly or not."""
    found = [source]
    for own in found:  # which grows
        named = set(re.findall(r"\w+", " ".join(_IMPORT.findall(_text(own)))))
        found += [other for other in _sources() if other.stem in named and other not in found]
    return hashlib.sha256("".join(map(_text, found)).encode()).hexdigest()[:16]


@functools.cache
def _text(source: Path) -> str:
    return source.read_text("utf-8")


@functools.cache
def _sources() -> list[Path]:
    return sorted(Path(__file__).parent.rglob("*.py"))


@functools.cache
def _give_cache(dispatcher: Any, folder: Path) -> None:
    """On first use, since a command imports many more kernels than it calls."""
    own = f"{folder}/{_digest(Path(dispatcher.py_func.__code__.co_filename))}"
    users_setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, own  # type: ignore[attr-defined]
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = users_setting  # type: ignore[attr-defined]
    # Loading normally begins by importing all of Numba's library, which takes longer than a
    # small job does. Kernels that allocate nothing need none of it.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload


def _load_or_compile(dispatcher: Any, signature: Any) -> Any:
    """Any number of processes load at once, while one that compiles is alone."""
    compile_it = functools.partial(type(dispatcher).compile, dispatcher, signature)
    with global_compiler_lock:
        if (folder := cache_folder()) is None:
            return compile_it()
        with suppress(RuntimeError):  # its folder cannot be made
            _give_cache(dispatcher, folder)
        if _lock_is_held:  # by the kernel that calls this one
            return compile_it()
        try:
            with suppress(_NotCached), _locked(folder, fcntl.LOCK_SH, _refuse):
                return compile_it()
            with _locked(folder, fcntl.LOCK_EX, _announce):
                return compile_it()
        except OSError:  # the cache's disk is full, or its folder has gone
            dispatcher._cache.disable()
            return compile_it()


@contextmanager
def _locked(folder: Path, mode: int, on_compiling: Callable[[], None]) -> Iterator[None]:
    global _lock_is_held
    with (folder / "lock").open("a+") as lock:
        fcntl.flock(lock, mode)
        _lock_is_held = True
        try:
            with event.install_listener("numba:compile", _Listener(on_compiling)):
                yield
        finally:
            _lock_is_held = False


class _Listener(event.Listener):
    def __init__(self, on_compiling: Callable[[], None]) -> None:
        self._on_compiling = on_compiling

    def on_start(self, event: Any) -> None:
        self._on_compiling()

    def on_end(self, event: Any) -> None:
        pass


class _NotCached(Exception):
    pass


def _refuse() -> None:
    raise _NotCached


@functools.cache
def _announce() -> None:
    log.info(f"Compiling kernels for {SHAPE.name}. Later runs load them from {cache_folder()}")
