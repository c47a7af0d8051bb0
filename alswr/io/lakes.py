"""Folders whose files are not simply their table: unfinished jobs, and tables with old rows."""

import posixpath
import re
from contextlib import suppress
from pathlib import PurePosixPath

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.delta import snapshot
from alswr.io.file import File
from alswr.io.filesystems import file_system
from alswr.io.filesystems.base import FileSystem, Matches
from alswr.io.places import explained, shown

_MARKED = re.compile(r"(.*?)(?:^|/)(?:_temporary|_delta_log|\.hoodie|metadata|snapshot)/")
_HIVE_ACID = re.compile(r"(?:delete_)?delta_\d{7,}_\d{7,}.*")


def current_files(place: Place, matches: Matches, files: list[File]) -> list[File]:
    """Those of the files that hold current rows. Where that is unknown, the folder is refused."""
    system = file_system(place)
    below, above = _folders(system, matches, files)
    for folder in sorted(below | above):
        names = _names_in(system, folder)
        if "_temporary" in names and "_SUCCESS" not in names:
            raise InputError(
                f"{shown(folder)} has _temporary and no _SUCCESS, so the job that writes it has "
                "failed or is still running; if its parts are whole, remove _temporary",
                file=shown(folder),
            )
        if "_delta_log" in names:
            files = snapshot(folder, files, is_whole=folder in below and system.is_folder(place))
        elif kind := _versioned_kind(system, folder, names):
            raise InputError(
                f"{shown(folder)} is {kind} table, whose files also hold deleted and replaced "
                "rows; export its current rows as Parquet, and read those",
                file=shown(folder),
            )
    return files


def _folders(system: FileSystem, matches: Matches, files: list[File]) -> tuple[set[str], set[str]]:
    """Where a table may have its root: in the searched folder, and above it if that is a part."""
    base = system.absolute(matches.prefix + str(matches.base))
    names = {found[1] for name in matches.sizes if (found := _MARKED.match(name))}
    below = {base} | {system.absolute(matches.prefix + name) for name in names}
    if system.is_local:  # where listing is cheap, and hidden and empty folders are not matched
        inner = {PurePosixPath(file.place).parent for file in files}
        steps = {step for folder in inner for step in (folder, *folder.parents)}
        below |= {system.absolute(s) for s in steps if s.is_relative_to(str(matches.base))}
    above = set()
    while "=" in posixpath.basename(base):
        above.add(base := posixpath.dirname(base))
    outer, _, last = base.rpartition("/")
    if last == "data" and _names_in(system, f"{outer}/metadata"):  # as Iceberg lays a table out
        above.add(outer)
    return below, above


def _names_in(system: FileSystem, folder: str) -> list[str]:
    """A user may be allowed to read a part, and not to list its table."""
    with suppress(InputError), explained("read", folder):
        return system.names_in(folder)
    return []


def _versioned_kind(system: FileSystem, folder: str, names: list[str]) -> str | None:
    def inside(name: str) -> list[str]:
        return _names_in(system, f"{folder}/{name}") if name in names else []

    if ".hoodie" in names:
        return "a Hudi"
    if any(name.endswith(".metadata.json") for name in inside("metadata")):
        return "an Iceberg"
    if "LATEST" in inside("snapshot"):
        return "a Paimon"
    return "a transactional Hive" if any(map(_HIVE_ACID.fullmatch, names)) else None
