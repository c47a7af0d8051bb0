"""One input file, and its bytes."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from alswr.io.compression import Unpacker, unpacker
from alswr.io.filesystems import file_system
from alswr.io.places import explained


@dataclass(frozen=True)
class File:
    name: str
    """What messages call it."""
    place: str
    size: int
    partitions: dict[str, str | None] = field(default_factory=dict)
    """The columns that Hive keeps in folder names, such as dt=2024-01-31."""
    private: bool = False
    """Only the root can open it."""
    sheet: str | None = None
    """The sheet of a workbook that the user named."""
    columns: dict[str, str] | None = None
    """The columns of the Delta table that it is part of, each with its name in the file."""

    @contextmanager
    def open(self, ahead: int = 1 << 13) -> Iterator[IO[bytes]]:
        """A small read of a remote file fetches `ahead` bytes."""
        with (
            explained("read", self.place),
            file_system(self.place).open(self.place, ahead) as stream,
        ):
            yield stream

    def compression(self) -> Unpacker | None:
        with self.open() as stream:
            return unpacker(self.name, stream.read(10))

    @contextmanager
    def unpacked(self, ahead: int = 1 << 20) -> Iterator[IO[bytes]]:
        unpack = self.compression()
        with ExitStack() as stack:
            stream = stack.enter_context(self.open(ahead))
            if unpack:
                # Each decompressor has errors of its own.
                stack.enter_context(explained("unpack", self.place, (Exception,)))
                stream = stack.enter_context(unpack(stream))
            yield stream


def spooled(name: str, stream: IO[bytes]) -> File:
    """A temporary copy of the stream, which lasts as long as the process."""
    with explained("keep a temporary copy of", name):
        handle, copy = tempfile.mkstemp(prefix="alswr-")
        atexit.register(Path(copy).unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as spool:
            shutil.copyfileobj(stream, spool)
            return File(name, copy, spool.tell(), private=True)
