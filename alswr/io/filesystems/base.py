"""What alswr asks of a file system."""

import glob
import os
import secrets
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, ClassVar, NamedTuple

from alswr.inputs import Place
from alswr.io.places import explained


class Matches(NamedTuple):
    """The files that a path, folder or glob names."""

    sizes: dict[str, int]
    base: str | None = None
    """The folder that was searched. None if the place is itself a file."""
    prefix: str = ""
    """What turns a name in `sizes` into a place."""


class FileSystem(ABC):
    """Methods take whole paths or URLs. None is collective, and callers explain their errors."""

    is_local: ClassVar[bool]
    """Whether other libraries can open a file by its path."""

    @abstractmethod
    def exists(self, place: Place) -> bool: ...

    @abstractmethod
    def is_folder(self, place: Place) -> bool: ...

    @abstractmethod
    def is_stream(self, place: Place) -> bool:
        """Whether it is a pipe or a device, which cannot be read twice or renamed."""

    @abstractmethod
    def absolute(self, place: Place) -> str:
        """The place with its links followed, and without a slash at its end."""

    @abstractmethod
    def identity(self, place: Place) -> str:
        """The same text for every way of writing one place."""

    @abstractmethod
    def names_in(self, folder: str) -> list[str]:
        """What is directly in a folder. One that does not exist is empty."""

    @abstractmethod
    def find(self, place: Place) -> Matches: ...

    @abstractmethod
    def open(self, place: str, ahead: int) -> IO[bytes]:
        """For reading. A small read of a remote file fetches `ahead` bytes."""

    @abstractmethod
    def local_copy(self, place: Place) -> AbstractContextManager[Path]:
        """The file itself, or a download that lasts as long as the block."""

    @abstractmethod
    def probe(self, place: Place) -> None:
        """Fail as writing this file would, and leave it as it is."""

    @abstractmethod
    def replacing(self, place: Place) -> AbstractContextManager[Path]:
        """A local path to write. It becomes `place` if the block ends without an error."""

    @abstractmethod
    def claimed(self, place: Place) -> AbstractContextManager[None]:
        """A lock on the name of a file. If another process has it, that is an error."""

    @abstractmethod
    def make_folder(self, folder: Place) -> None:
        """Make sure that files can be written in a folder whose parent exists."""

    @abstractmethod
    def make_parents(self, place: Place) -> None: ...

    @abstractmethod
    def first_to_make(self, folder: str) -> str:
        """The highest folder that `make_parents` would make, or else `folder`."""

    @abstractmethod
    def replace_folder(self, staging: str, target: str) -> None:
        """Mark `staging` with _SUCCESS, and put it in the place of `target`."""

    @abstractmethod
    def remove(self, place: Place) -> None: ...

    @abstractmethod
    def remove_folder(self, folder: str) -> None:
        """With all that it holds. It need not exist."""

    @abstractmethod
    def remove_unfinished(self, place: Place) -> None:
        """The hidden files of writers of `place` that were killed in `replacing`."""


def hidden_beside(path: str) -> str:
    """A new name in the same folder, which readers of part files skip."""
    folder, slash, name = path.rstrip("/").rpartition("/")
    return f"{folder}{slash}.alswr-{secrets.token_hex(4)}-{shortened(name)}"


def lock_beside(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}.alswr-lock-{shortened(name)}"


def shortened(name: str) -> str:
    """A name that leaves room for a prefix. It keeps its ending, and differs from the others'."""
    return name if len(name) <= 60 else f"{zlib.crc32(os.fsencode(name)):08x}{name[-52:]}"


def before_pattern(pattern: str) -> str:
    """The deepest folder that holds all the matches of a glob."""
    parents = PurePosixPath(pattern).parents
    return str(next(parent for parent in parents if not glob.has_magic(str(parent))))


@contextmanager
def delivering(place: Place, deliver: Callable[[Path, Place], None]) -> Iterator[Path]:
    """A temporary file that is copied to a place to which it cannot be renamed."""
    with tempfile.TemporaryDirectory(prefix="alswr-") as folder:
        temporary = Path(folder, Path(place).name)
        with explained("write", temporary):
            yield temporary
        with explained("write", place):
            deliver(temporary, place)
