"""The files that a path, folder, glob or URL names."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.file import File, spooled
from alswr.io.filesystems import file_system
from alswr.io.filesystems.base import Matches
from alswr.io.lakes import current_files
from alswr.io.places import explained, local_path, shown
from alswr.parallel.launcher import Launcher

_SHEET = re.compile(r"(.+?\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE)
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "")
_PIPE_BYTES = 1 << 16


def list_files(place: Place) -> list[File]:
    """The data files in name order, without the markers and temporary files of Hadoop jobs."""
    with explained("read", place):
        if os.fspath(place) == "-" or is_stream(place):
            return [_piped("/dev/stdin" if os.fspath(place) == "-" else local_path(place))]
        system = file_system(place)
        if (named := _SHEET.fullmatch(os.fspath(place))) and not (
            system.is_local and system.exists(place)
        ):
            return [replace(file, sheet=named[2]) for file in list_files(named[1])]
        matches = system.find(place)
        if matches.base is None:
            return [File(shown(name), name, size) for name, size in matches.sizes.items()]
        found = current_files(place, matches, _data_files(matches, matches.base))
    if not found:
        raise InputError(f"{shown(place)} has no data files", file=shown(place))
    return found


def is_stream(place: Place) -> bool:
    """Whether it is a pipe or a device, which cannot be read twice or renamed."""
    return file_system(place).is_stream(place)


def _data_files(matches: Matches, base: str) -> list[File]:
    files = []
    for name, size in sorted(matches.sizes.items()):
        steps, place = PurePosixPath(name).relative_to(base).parts, matches.prefix + name
        hidden = any(step.startswith(("_", ".")) and "=" not in step for step in steps)
        is_lock = PurePosixPath(name).name.startswith("~$")  # Excel's, beside an open workbook
        if not (hidden or is_lock or name.endswith((".crc", "_$folder$", "._COPYING_", "/"))):
            pairs = [map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step]
            partitions = {key: None if value in _NO_VALUE else value for key, value in pairs}
            files.append(File(shown(place), place, size, partitions))
    return files


def _piped(name: str) -> File:
    with Path(name).open("rb") as stream:
        file = spooled(name, stream)
    launcher = Launcher.find() if name == "/dev/stdin" and file.size > _PIPE_BYTES else None
    # That launcher dies once its pipe is full, and what has arrived then looks like a whole input.
    if launcher is not None and launcher.name == "MPICH's mpiexec":
        raise InputError(
            f"{launcher.name} cannot be trusted with more than 64 KiB of standard input; "
            "give a file, or a named pipe made with mkfifo"
        )
    return file
