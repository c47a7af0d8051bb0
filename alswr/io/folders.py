"""Folders of part files that appear whole or not at all, here or behind a URL."""

import posixpath
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from alswr.errors import InputError
from alswr.io.files import OBJECT_STORES, check_not_input, check_writable, hidden_beside
from alswr.io.places import Place, explained, file_system, is_remote, local_path, scheme, shown
from alswr.parallel.group import Group

_PART = re.compile(r"\.?(part-[\w.-]+|_SUCCESS(\.crc)?)")


def is_folder(place: Place) -> bool:
    with explained("write", place):
        if is_remote(place):
            system, path = file_system(place)
            return system.isdir(path)
        return Path(local_path(place)).is_dir()


def check_folder(
    group: Group, folder: Place, inputs: Iterable[object] = (), own: Collection[str] = ()
) -> None:
    """Collective. Refuse a folder that cannot be written, or holds more than parts and `own`."""
    with group.agreed():
        if group.is_root:
            check_not_input(folder, inputs)
            target = _target(folder)
            names = [name for name in _contents(target) if name not in own]
            if others := [name for name in names if not _PART.fullmatch(name)]:
                raise InputError(
                    f"cannot replace {shown(folder)}: it holds {others[0]}, which is no part file",
                    file=shown(folder),
                )
            try:
                check_writable(hidden_beside(target))
            except InputError as error:
                reason = error.message.rpartition(": ")[2]
                raise InputError(
                    f"cannot write {shown(folder)}: {reason}", file=shown(folder)
                ) from None


@contextmanager
def publishing(group: Group, folder: Place) -> Iterator[str]:
    """Collective. A hidden folder that replaces `folder` once the block ends well on all ranks.

    Each rank writes its files there with `files.replacing`. The block must not communicate.
    """
    target = _target(folder)
    staging = group.broadcast(hidden_beside(target))
    try:
        with group.agreed(), explained("write", folder):
            if group.is_root and not is_remote(staging):
                Path(staging).mkdir()
        with group.agreed():
            yield staging
        with group.agreed(), explained("write", folder):
            if group.is_root:
                (_swap_remote if is_remote(target) else _swap_local)(staging, target)
    finally:
        if group.is_root:
            with suppress(InputError), explained("remove", staging):
                _remove(staging)


def _target(folder: Place) -> str:
    return str(folder).rstrip("/") if is_remote(folder) else str(Path(local_path(folder)).resolve())


def _contents(folder: str) -> list[str]:
    with explained("write", folder):
        if not is_remote(folder):
            return [path.name for path in Path(folder).iterdir()] if Path(folder).exists() else []
        system, path = file_system(folder)
        names = system.ls(path, detail=False) if system.exists(path) else []
        return [posixpath.basename(name) for name in names if not name.endswith("/")]


def _swap_local(staging: str, target: str) -> None:
    Path(staging, "_SUCCESS").touch()
    old = hidden_beside(target)
    if Path(target).exists():
        shutil.copymode(target, staging)
        Path(target).rename(old)
    Path(staging).rename(target)
    _remove(old)


def _swap_remote(staging: str, target: str) -> None:
    """Nothing old is deleted until all that is new is in place."""
    (system, path), source = file_system(target), file_system(staging)[1]
    if scheme(target) in OBJECT_STORES:
        _copy_over(system, source, path)
        return
    system.pipe_file(f"{source}/_SUCCESS", b"")
    old = hidden_beside(target)
    if system.exists(path):
        system.mv(path, file_system(old)[1], recursive=True)
    system.mv(source, path, recursive=True)
    _remove(old)


def _copy_over(system: Any, source: str, path: str) -> None:
    """With no rename to be had, _SUCCESS goes first and comes back last."""
    if system.exists(marker := f"{path}/_SUCCESS"):
        system.rm_file(marker)
    stale = set(system.find(path))
    for part in set(system.find(source)) - {f"{source}/_SUCCESS"}:
        system.cp_file(part, copy := path + part.removeprefix(source))
        stale.discard(copy)
    for part in stale:
        system.rm_file(part)
    system.pipe_file(marker, b"")


def _remove(folder: str) -> None:
    if not is_remote(folder):
        shutil.rmtree(folder, ignore_errors=True)
        return
    system, path = file_system(folder)
    if system.exists(path):
        system.rm(path, recursive=True)
