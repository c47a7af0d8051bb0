"""Folders of part files that appear whole or not at all, here or behind a URL."""

import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.files import replacing
from alswr.io.filesystems import file_system
from alswr.io.filesystems.base import hidden_beside
from alswr.io.overwriting import check_not_input
from alswr.io.places import explained, shown
from alswr.parallel.group import Group

_PART = re.compile(r"\.?part-[\w.-]+")
_MARKER = re.compile(r"\.?(_SUCCESS|_ALSWR_\w+)(\.crc)?")


def is_folder(place: Place, verb: str = "write") -> bool:
    with explained(verb, place):
        return file_system(place).is_folder(place)


def check_folder(
    group: Group,
    folder: Place,
    inputs: Iterable[object] = (),
    own: Collection[str] = (),
    *,
    replace: bool = False,
) -> None:
    """Collective. Refuse a folder that cannot be written, or holds more than parts and `own`.

    Parts that alswr did not write are given up only with `replace`.
    """
    with group.agreed():
        if group.is_root:
            check_not_input(folder, inputs)
            system = file_system(folder)
            target = system.absolute(folder)
            with explained("write", target):
                names = [name for name in system.names_in(target) if not _MARKER.fullmatch(name)]
                is_ours = not names or system.exists(f"{target}/{_mark_for(target)}")
            if others := [name for name in names if name not in own and not _PART.fullmatch(name)]:
                raise InputError(
                    f"cannot replace {shown(folder)}: it holds {others[0]}, which is no part file",
                    file=shown(folder),
                )
            if not is_ours and not replace:
                raise InputError(
                    f"{shown(folder)} holds files that alswr did not write; --replace deletes them",
                    file=shown(folder),
                )
            with explained("write", folder):
                system.probe(hidden_beside(target))


@contextmanager
def publishing(group: Group, folder: Place) -> Iterator[str]:
    """Collective. A hidden folder that replaces `folder` once the block ends well on all ranks.

    Each rank writes its files there with `files.replacing`. The block must not communicate.
    """
    system = file_system(folder)
    target = system.absolute(folder)
    staging = group.broadcast(hidden_beside(target))
    try:
        with group.agreed(), explained("write", folder):
            if group.is_root:
                system.make_folder(staging)
        with group.agreed():
            yield staging
        with group.agreed(), explained("write", folder):
            if group.is_root:
                with replacing(f"{staging}/{_mark_for(staging)}") as mark:
                    mark.touch()
                system.replace_folder(staging, target)
    finally:
        if group.is_root:
            with suppress(InputError), explained("remove", staging):
                system.remove_folder(staging)


def _mark_for(folder: str) -> str:
    """The name of the file which says that alswr wrote just these parts.

    It is empty and starts with _, as the readers of part files skip one kind or the other.
    """
    sizes, base, _ = file_system(folder).find(folder)
    paths = {PurePosixPath(name).relative_to(base or ""): size for name, size in sizes.items()}
    parts = sorted((str(path), size) for path, size in paths.items() if path.name[0] not in "._")
    return f"_ALSWR_{zlib.crc32(ascii(parts).encode()):08x}"
