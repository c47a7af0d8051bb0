"""Folders of part files that appear whole or not at all, here or behind a URL."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.files import check_not_input, check_writable
from alswr.io.filesystems import file_system
from alswr.io.filesystems.base import hidden_beside
from alswr.io.places import explained, shown
from alswr.parallel.group import Group

_PART = re.compile(r"\.?(part-[\w.-]+|_SUCCESS(\.crc)?)")


def is_folder(place: Place) -> bool:
    with explained("write", place):
        return file_system(place).is_folder(place)


def check_folder(
    group: Group, folder: Place, inputs: Iterable[object] = (), own: Collection[str] = ()
) -> None:
    """Collective. Refuse a folder that cannot be written, or holds more than parts and `own`."""
    with group.agreed():
        if group.is_root:
            check_not_input(folder, inputs)
            system = file_system(folder)
            target = system.absolute(folder)
            with explained("write", target):
                names = [name for name in system.names_in(target) if name not in own]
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
                system.replace_folder(staging, target)
    finally:
        if group.is_root:
            with suppress(InputError), explained("remove", staging):
                system.remove_folder(staging)
