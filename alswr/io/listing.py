"""The files that a path, folder, glob or URL names, and their bytes."""

import atexit
import importlib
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
from alswr.inputs import Place
from alswr.io.filesystems import file_system
from alswr.io.places import explained, local_path, shown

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
        with (
            explained("read", self.place),
            file_system(self.place).open(self.place, ahead) as stream,
        ):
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


def list_files(place: Place) -> list[File]:
    """The data files in name order, without the markers and temporary files of Hadoop jobs."""
    with explained("read", place):
        if os.fspath(place) == "-" or is_stream(place):
            return [_spooled("/dev/stdin" if os.fspath(place) == "-" else local_path(place))]
        found = _data_files(*file_system(place).find(place))
    if not found:
        raise InputError(f"{shown(place)} has no data files", file=shown(place))
    return sorted(found, key=lambda file: file.place)


def is_stream(place: Place) -> bool:
    """Whether it is a pipe or a device, which cannot be read twice or renamed."""
    return file_system(place).is_stream(place)


def _data_files(sizes: dict[str, int], base: str | None, prefix: str) -> list[File]:
    if base is None:
        return [File(shown(name), name, size) for name, size in sizes.items()]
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
