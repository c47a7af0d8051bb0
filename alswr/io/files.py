"""Checks, atomic writes and removal of single files, here or behind a URL. None is collective."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.filesystems import file_system
from alswr.io.listing import is_stream, list_files
from alswr.io.places import explained, is_database, local_path, shown


def check_writable(path: Place, inputs: Iterable[object] = ()) -> None:
    """Refuse a file that cannot be written, or that is one of the `inputs`."""
    if is_database(path):
        raise InputError(
            f"this output must be a file, and {shown(path)} is a database", file=shown(path)
        )
    if is_stream(path):
        return
    check_not_input(path, inputs)
    with explained("write", path):
        system = file_system(path)
        system.probe(path)
        if system.is_folder(path) or os.fspath(path).endswith("/"):
            raise IsADirectoryError("it is a folder, and this output is one file")


def check_not_input(path: Place, inputs: Iterable[object]) -> None:
    """Refuse a file or folder that is, or holds, a file of the `inputs`. Frames are skipped."""
    target = file_system(path).identity(path)
    for source in inputs:
        if not isinstance(source, str | os.PathLike) or source == "-" or is_stream(source):
            continue
        places = [os.fspath(source).removeprefix("sqlite:///")]
        if file_system(source).is_local == file_system(path).is_local and not is_database(source):
            with suppress(InputError):  # the reader reports a missing input
                places += [file.place for file in list_files(source)]
        identities = (file_system(place).identity(place) for place in places)
        if any(f"{identity}/".startswith(f"{target}/") for identity in identities):
            raise InputError(
                f"the output {shown(path)} would overwrite the input {shown(source)}",
                file=shown(path),
            )


def would_overwrite(path: Place, other: Place) -> bool:
    try:
        check_not_input(path, [other])
    except InputError:
        return True
    return False


def replacing(path: Place) -> AbstractContextManager[Path]:
    """An atomic write: a local path that becomes `path` if the block ends without an error."""
    return file_system(path).replacing(path)


def local_copy(path: Place) -> AbstractContextManager[Path]:
    """The file itself if it is local, else a download that lasts as long as the block."""
    return file_system(path).local_copy(path)


def first_bytes(path: Place) -> bytes:
    """The start of what writing a file would replace. It is empty if nothing would be lost."""
    system = file_system(path)
    with explained("read", path):
        if system.is_stream(path) or not system.exists(path):
            return b""
        with system.open(local_path(path), 1 << 10) as stream:
            return stream.read(1 << 10)


def not_replaced(path: Place, fault: str) -> InputError:
    return InputError(
        f"cannot replace {shown(path)}: it {fault}. Choose another name, or delete it first",
        file=shown(path),
    )


def remove(path: Place) -> None:
    with explained("remove", path), suppress(FileNotFoundError):
        file_system(path).remove(path)


def remove_unfinished(path: Place) -> None:
    """The hidden files of writers of `path` that were killed in `replacing`."""
    file_system(path).remove_unfinished(path)
