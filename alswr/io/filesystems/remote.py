"""Files behind a URL, through fsspec, which is imported only when one is used."""

import glob
import io
import os
import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

from alswr.errors import import_extra
from alswr.inputs import Place
from alswr.io.filesystems.base import (
    FileSystem,
    Matches,
    before_pattern,
    delivering,
    hidden_beside,
    lock_beside,
)
from alswr.io.places import explained, scheme

OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "az")
_HDFS = ("hdfs_native.fsspec", "hdfs")
# A scheme's own file system, and the extra that installs it.
_CLIENTS = {"s3": ("s3fs", "s3"), "s3a": ("s3fs", "s3"), "hdfs": _HDFS, "viewfs": _HDFS}


def fsspec_client(url: Place) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path within it."""
    module, extra = _CLIENTS.get(scheme(url) or "", ("fsspec", "remote"))
    import_extra(module, extra)
    fsspec = import_extra("fsspec", extra)
    if extra == "hdfs":
        # fsspec's own choice needs a JVM and libhdfs on every node.
        from alswr.io.filesystems.hdfs import hdfs_client

        return hdfs_client(os.fspath(url))
    system, path = fsspec.url_to_fs(os.fspath(url))
    # Other ranks change folders, so a remembered listing would be stale.
    system.invalidate_cache()
    return system, path


class RemoteFileSystem(FileSystem):
    """One that can rename, such as HDFS."""

    is_local = False

    def exists(self, place: Place) -> bool:
        system, path = fsspec_client(place)
        return system.exists(path)

    def is_folder(self, place: Place) -> bool:
        system, path = fsspec_client(place)
        return system.isdir(path)

    def is_stream(self, place: Place) -> bool:
        return False

    def absolute(self, place: Place) -> str:
        return os.fspath(place).rstrip("/")

    def identity(self, place: Place) -> str:
        """A NameNode has many addresses, and one may be left out, so the path alone decides."""
        url = re.sub("^hdfs://[^/]*", "hdfs://", self.absolute(place))
        return url.replace("s3a://", "s3://", 1)

    def names_in(self, folder: str) -> list[str]:
        system, path = fsspec_client(folder)
        names = system.ls(path, detail=False) if system.exists(path) else []
        return [posixpath.basename(name) for name in names if not name.endswith("/")]

    def find(self, place: Place) -> Matches:
        system, path = fsspec_client(place)
        if glob.has_magic(path) and scheme(place) not in ("http", "https"):
            base, entries = before_pattern(path), system.glob(path, detail=True)
        else:
            base, entries = path, {path: system.info(path)}
            if entries[path]["type"] != "directory":
                if entries[path]["size"] is None:
                    raise OSError("the server does not tell its size; download it first")
                return Matches({os.fspath(place): entries[path]["size"]})
        for folder in [name for name, entry in entries.items() if entry["type"] == "directory"]:
            entries |= system.find(folder, detail=True)
        sizes = {name: entry["size"] for name, entry in entries.items() if entry["type"] == "file"}
        return Matches(sizes, base, self.absolute(place).removesuffix(path.rstrip("/")))

    def open(self, place: str, ahead: int) -> IO[bytes]:
        system, path = fsspec_client(place)
        return io.BufferedReader(_RawFile(system.open(path, "rb", cache_type="none")), ahead)

    @contextmanager
    def local_copy(self, place: Place) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="alswr-") as folder:
            local = Path(folder, "download")
            with explained("read", place):
                system, path = fsspec_client(place)
                system.get_file(path, str(local))
            yield local

    def probe(self, place: Place) -> None:
        system, path = fsspec_client(place)
        system.pipe_file(probe := hidden_beside(path), b"")
        system.rm_file(probe)

    def replacing(self, place: Place) -> AbstractContextManager[Path]:
        return delivering(place, self._upload)

    def _upload(self, temporary: Path, place: Place) -> None:
        system, path = fsspec_client(place)
        staged = hidden_beside(path)
        try:
            system.put_file(str(temporary), staged)
            system.mv(staged, path, overwrite=True)
        finally:
            if system.exists(staged):
                system.rm_file(staged)

    @contextmanager
    def claimed(self, place: Place) -> Iterator[None]:
        system, path = fsspec_client(place)
        with explained("write", place):
            try:
                system.pipe_file(lock := lock_beside(path), b"", mode="create")
            except FileExistsError:
                raise OSError(
                    f"another process is replacing it; run this again, or if none is, delete {lock}"
                ) from None
            try:
                yield
            finally:
                system.rm_file(lock)

    def make_folder(self, folder: Place) -> None:
        """Remote stores make folders as they need them."""

    def make_parents(self, place: Place) -> None:
        """As for `make_folder`, there is nothing to do."""

    def first_to_make(self, folder: str) -> str:
        return folder

    def replace_folder(self, staging: str, target: str) -> None:
        """Nothing old is deleted until all that is new is in place."""
        (system, path), source = fsspec_client(target), fsspec_client(staging)[1]
        system.pipe_file(f"{source}/_SUCCESS", b"")
        old = hidden_beside(target)
        if system.exists(path):
            system.mv(path, fsspec_client(old)[1], recursive=True)
        system.mv(source, path, recursive=True)
        self.remove_folder(old)

    def remove(self, place: Place) -> None:
        system, path = fsspec_client(place)
        system.rm_file(path)

    def remove_folder(self, folder: str) -> None:
        system, path = fsspec_client(folder)
        if system.exists(path):
            system.rm(path, recursive=True)

    def remove_unfinished(self, place: Place) -> None:
        """Files are written locally and uploaded whole, so none is looked for."""


class ObjectStore(RemoteFileSystem):
    """An upload to one appears only once it is complete, and it has no cheap rename."""

    def _upload(self, temporary: Path, place: Place) -> None:
        system, path = fsspec_client(place)
        system.put_file(str(temporary), path)

    def replace_folder(self, staging: str, target: str) -> None:
        """With no rename to be had, _SUCCESS goes first and comes back last."""
        (system, path), source = fsspec_client(target), fsspec_client(staging)[1]
        if system.exists(marker := f"{path}/_SUCCESS"):
            system.rm_file(marker)
        stale = set(system.find(path))
        for part in set(system.find(source)) - {f"{source}/_SUCCESS"}:
            system.cp_file(part, copy := path + part.removeprefix(source))
            stale.discard(copy)
        for part in stale:
            system.rm_file(part)
        system.pipe_file(marker, b"")


class _RawFile(io.RawIOBase):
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
