"""The files that the operating system sees. They need no library."""

import errno
import fcntl
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from alswr.inputs import Place
from alswr.io.filesystems.base import (
    FileSystem,
    Matches,
    before_pattern,
    delivering,
    hidden_beside,
    lock_beside,
    shortened,
)
from alswr.io.places import explained, local_path

_UNSUPPORTED = errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP


class LocalFileSystem(FileSystem):
    is_local = True

    def exists(self, place: Place) -> bool:
        return _path(place).exists()

    def is_folder(self, place: Place) -> bool:
        return _path(place).is_dir()

    def is_stream(self, place: Place) -> bool:
        return _path(place).is_fifo() or _path(place).is_char_device()

    def absolute(self, place: Place) -> str:
        return str(_path(place).resolve())

    def identity(self, place: Place) -> str:
        return os.path.realpath(local_path(place)).rstrip("/")

    def names_in(self, folder: str) -> list[str]:
        return [path.name for path in Path(folder).iterdir()] if Path(folder).exists() else []

    def find(self, place: Place) -> Matches:
        path = Path(name := local_path(place))
        if path.is_dir():
            base, patterns = name, [f"{glob.escape(name)}/**"]
        elif not path.exists() and glob.has_magic(name):
            base, patterns = before_pattern(name), [name, f"{name}/**"]
        else:
            return Matches({name: path.stat().st_size})
        found = [Path(n) for pattern in patterns for n in glob.glob(pattern, recursive=True)]  # noqa: PTH207
        return Matches({str(own): own.stat().st_size for own in found if not own.is_dir()}, base)

    def open(self, place: str, ahead: int) -> IO[bytes]:
        return Path(place).open("rb")

    @contextmanager
    def local_copy(self, place: Place) -> Iterator[Path]:
        with explained("read", place):
            _path(place).open("rb").close()
        yield _path(place)

    def probe(self, place: Place) -> None:
        path = _path(place).resolve()
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError("it is read-only")
        tempfile.TemporaryFile(dir=path.parent).close()

    def replacing(self, place: Place) -> AbstractContextManager[Path]:
        return delivering(place, _pour) if self.is_stream(place) else _renaming(place)

    @contextmanager
    def claimed(self, place: Place) -> Iterator[None]:
        """The system frees the lock of a process that is killed."""
        lock = Path(lock_beside(self.absolute(place)))
        with lock.open("ab") as held:
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last holder may have deleted it since it was opened.
                is_free = os.path.samestat(os.fstat(held.fileno()), lock.stat())
            except OSError as error:
                is_free = error.errno in _UNSUPPORTED
            if not is_free:
                raise OSError("another process is replacing it; run this again")
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)

    def make_folder(self, folder: Place) -> None:
        _path(folder).mkdir(exist_ok=True)

    def make_parents(self, place: Place) -> None:
        _path(place).parent.mkdir(parents=True, exist_ok=True)

    def first_to_make(self, folder: str) -> str:
        missing = [str(parent) for parent in _path(folder).parents if not parent.exists()]
        return [folder, *missing][-1]

    def replace_folder(self, staging: str, target: str) -> None:
        Path(staging, "_SUCCESS").touch()
        old = hidden_beside(target)
        if Path(target).exists():
            shutil.copymode(target, staging)
        _sync(Path(staging), Path(target).parent)  # each file was synced as it was written
        if Path(target).exists():
            Path(target).rename(old)
        Path(staging).rename(target)
        _sync(Path(target).parent)
        self.remove_folder(old)

    def remove(self, place: Place) -> None:
        _path(place).resolve().unlink()

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    def remove_unfinished(self, place: Place) -> None:
        target = _path(place).resolve()
        name = glob.escape(shortened(target.name))
        for unfinished in target.parent.glob(f".alswr-{'[0-9a-f]' * 8}-{name}"):
            with suppress(OSError):
                unfinished.unlink()


def _path(place: Place) -> Path:
    return Path(local_path(place))


def _sync(*paths: Path) -> None:
    """Wait for the disk, so that a power cut leaves the old version or the whole new one."""
    for path in paths:
        try:
            handle = os.open(path, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
        except OSError as error:
            # A folder for dropping files may be written and not read.
            if error.errno not in (*_UNSUPPORTED, errno.EACCES):
                raise


def _pour(temporary: Path, place: Place) -> None:
    with temporary.open("rb") as source, _path(place).open("wb") as stream:
        shutil.copyfileobj(source, stream)


@contextmanager
def _renaming(place: Place) -> Iterator[Path]:
    target = _path(place).resolve()
    temporary = Path(hidden_beside(str(target)))
    try:
        with explained("write", place):
            if target.exists():  # a private file's next version is private from its first byte
                temporary.touch(0o600)
            yield temporary
            _sync(temporary, target.parent)
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
            _sync(target, target.parent)
    finally:
        with suppress(OSError):
            temporary.unlink()
