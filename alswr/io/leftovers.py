"""Finds and removes what earlier runs left, here or behind a URL. Nothing is collective."""

import glob
from contextlib import suppress
from pathlib import Path

from alswr.errors import InputError
from alswr.io.files import check_not_input
from alswr.io.places import Place, explained, file_system, is_remote, local_path


def exists(path: Place) -> bool:
    with explained("read", path):
        if is_remote(path):
            system, target = file_system(path)
            return system.exists(target)
        return Path(local_path(path)).exists()


def is_same(path: Place, other: Place) -> bool:
    try:
        check_not_input(path, [other])
    except InputError:
        return True
    return False


def remove(path: Place) -> None:
    with explained("remove", path), suppress(FileNotFoundError):
        if is_remote(path):
            system, target = file_system(path)
            system.rm_file(target)
        else:
            Path(local_path(path)).resolve().unlink()


def remove_unfinished(path: Place) -> None:
    """The hidden files of local writers of `path` that were killed in `files.replacing`."""
    if is_remote(path):
        return
    target = Path(local_path(path)).resolve()
    for unfinished in target.parent.glob(f".alswr-{'[0-9a-f]' * 8}-{glob.escape(target.name)}"):
        with suppress(OSError):
            unfinished.unlink()
