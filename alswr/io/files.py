"""Checks, atomic writes and removal of single files, here or behind a URL. None is collective."""

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.filesystems import file_system
from alswr.io.listing import is_stream
from alswr.io.overwriting import check_not_input
from alswr.io.places import explained, is_database, local_path, shown

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_PAGE_OR_NOTHING = re.compile(rb"\s*(<!doctype html|<html|$)", re.IGNORECASE)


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


def check_table_output(path: Place, inputs: Iterable[object] = ()) -> None:
    """A table replaces any file that the user names, but for an input or a model."""
    check_writable(path, inputs)
    if first_bytes(path).startswith(_HDF5_SIGNATURE):
        raise not_replaced(path, "is a model or another HDF5 file, and this output is a table")


def check_page_output(path: Place, inputs: Iterable[object] = ()) -> None:
    """A web page replaces only a web page."""
    check_writable(path, inputs)
    if not _PAGE_OR_NOTHING.match(first_bytes(path)):
        raise not_replaced(path, "is not a web page")


def replacing(path: Place) -> AbstractContextManager[Path]:
    """An atomic write: a local path that becomes `path` if the block ends without an error."""
    return file_system(path).replacing(path)


def claimed(path: Place) -> AbstractContextManager[None]:
    """Only one process at a time holds the claim to a file. Any other is refused."""
    return file_system(path).claimed(path)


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
