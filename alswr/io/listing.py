"""The files that a path, folder, glob or URL names, and their bytes."""

import atexit
import glob
import importlib
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from alswr.errors import InputError
from alswr.io.places import Place, explained, file_system, is_remote, local_path, scheme, shown

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": _ZSTD,
    b"\xfd7zXZ\x00": "lzma",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
}


@dataclass(frozen=True)
class File:
    name: str
    """What messages call it."""
    place: str
    size: int
    partitions: dict[str, str] = field(default_factory=dict)
    """The columns that Hive keeps in folder names, such as dt=2024-01-31."""
    private: bool = False
    """Only the root can open it."""

    @contextmanager
    def open(self, ahead: int = 1 << 13) -> Iterator[IO[bytes]]:
        """A small read of a remote file fetches `ahead` bytes."""
        with explained("read", self.place):
            if is_remote(self.place):
                system, path = file_system(self.place)
                remote = _Remote(system.open(path, "rb", cache_type="none"))
                stream: IO[bytes] = io.BufferedReader(remote, ahead)
            else:
                stream = Path(self.place).open("rb")  # noqa: SIM115
            with stream:
                yield stream

    def compression(self) -> str | None:
        """The module that unpacks it."""
        with self.open() as stream:
            start = stream.read(10)
        return next((name for mark, name in _COMPRESSIONS.items() if start.startswith(mark)), None)

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        compression = self.compression()
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.open(1 << 20))
            if compression:
                module = importlib.import_module(compression)
                # Each decompressor has errors of its own.
                stack.enter_context(explained("unpack", self.place, (Exception,)))
                stream = stack.enter_context(module.open(stream))
            yield stream


class _Remote(io.RawIOBase):
    """Not every client's file has what a buffer needs."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        self.stream.seek(offset, whence)
        return self.stream.tell()

    def readable(self) -> bool:
        return True

    seekable = readable


def list_files(place: Place) -> list[File]:
    """The data files in name order, without the markers and leftovers of Hadoop jobs."""
    with explained("read", place):
        found = _remote_files(place) if is_remote(place) else _local_files(local_path(place))
    if not found:
        raise InputError(f"{shown(place)} has no data files", file=shown(place))
    return sorted(found, key=lambda file: file.place)


def is_stream(place: Place) -> bool:
    """Whether it is a pipe or a device, which cannot be read twice or renamed."""
    path = Path(local_path(place))
    return not is_remote(place) and (path.is_fifo() or path.is_char_device())


def _local_files(name: str) -> list[File]:
    path = Path(name)
    if name == "-" or is_stream(name):
        return [_spooled("/dev/stdin" if name == "-" else name)]
    if path.is_dir():
        base, names = name, glob.glob(f"{glob.escape(name)}/**", recursive=True)  # noqa: PTH207
    elif not path.exists() and glob.has_magic(name):
        base = _before_pattern(name)
        names = glob.glob(name, recursive=True) + glob.glob(f"{name}/**", recursive=True)  # noqa: PTH207
    else:
        return [File(name, name, path.stat().st_size)]
    sizes = {str(found): found.stat().st_size for found in map(Path, names) if not found.is_dir()}
    return _data_files(sizes, base, "")


def _remote_files(url: Place) -> list[File]:
    system, path = file_system(url)
    text = os.fspath(url)
    if glob.has_magic(path) and scheme(url) not in ("http", "https"):
        base, entries = _before_pattern(path), system.glob(path, detail=True)
    else:
        base, entries = path, {path: system.info(path)}
        if entries[path]["type"] != "directory":
            if entries[path]["size"] is None:
                raise OSError("the server does not tell its size; download it first")
            return [File(shown(url), text, entries[path]["size"])]
    for folder in [name for name, entry in entries.items() if entry["type"] == "directory"]:
        entries |= system.find(folder, detail=True)
    sizes = {name: entry["size"] for name, entry in entries.items() if entry["type"] == "file"}
    return _data_files(sizes, base, text.rstrip("/").removesuffix(path.rstrip("/")))


def _before_pattern(pattern: str) -> str:
    parents = PurePosixPath(pattern).parents
    return str(next(parent for parent in parents if not glob.has_magic(str(parent))))


def _data_files(sizes: dict[str, int], base: str, prefix: str) -> list[File]:
    files = []
    for name, size in sizes.items():
        steps = PurePosixPath(name).relative_to(base).parts
        hidden = any(step.startswith(("_", ".")) and "=" not in step for step in steps)
        if not hidden and not name.endswith((".crc", "_$folder$", "._COPYING_", "/")):
            pairs = [unquote(step).split("=", 1) for step in steps[:-1] if "=" in step]
            files.append(File(shown(prefix + name), prefix + name, size, dict(pairs)))
    return files


def _spooled(name: str) -> File:
    handle, copy = tempfile.mkstemp(prefix="alswr-")
    atexit.register(Path(copy).unlink, missing_ok=True)
    with Path(name).open("rb") as stream, os.fdopen(handle, "wb") as spool:
        shutil.copyfileobj(stream, spool)
        return File(name, copy, spool.tell(), private=True)
