"""Whether an output would destroy one of the inputs, however either is written."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.filesystems import file_system
from alswr.io.places import explained, is_database, is_remote, local_path, shown

_SQLITE_FILE = re.compile(r"sqlite[+\w]*:///(?:file:)?([^?]+)")


@dataclass(frozen=True)
class TrainingFiles:
    """Stands among a command's inputs for the files that its model was trained on."""

    digests: Collection[str]


def check_not_input(path: Place, inputs: Iterable[object]) -> None:
    """Refuse a file or folder that is, or holds, a file of the `inputs`. Frames are skipped."""
    target = file_system(path).identity(path)
    for source in inputs:
        if isinstance(source, TrainingFiles):
            if _exists(path) and not digests_of([path]).isdisjoint(source.digests):
                raise _refusal(path, "the data that the model was trained on")
        elif isinstance(source, str | os.PathLike) and is_remote(path) == _is_elsewhere(source):
            for place in _places(source):
                identity = file_system(place).identity(place)
                if f"{identity}/".startswith(f"{target}/") or _is_same_file(path, place):
                    raise _refusal(path, f"the input {shown(source)}")


def would_overwrite(path: Place, other: Place) -> bool:
    try:
        check_not_input(path, [other])
    except InputError:
        return True
    return False


def digests_of(sources: Iterable[object]) -> set[str]:
    """One for each of the sources' files and folders, from which its name cannot be read."""
    places = (p for own in sources if isinstance(own, str | os.PathLike) for p in _places(own))
    names = (shown(file_system(place).identity(place)) for place in places)
    return {hashlib.blake2b(os.fsencode(name), digest_size=8).hexdigest() for name in names}


def _places(source: Place) -> Iterator[str]:
    """The source itself, and the files that it names."""
    name, system = os.fspath(source), file_system(source)
    if is_database(source):
        yield from _SQLITE_FILE.findall(name)
    elif name in ("-", "/dev/stdin"):
        yield from _behind_standard_input()
    elif not system.is_stream(source):
        yield name
        with suppress(InputError), explained("read", source):  # the reader reports a missing one
            found = system.find(source)
            yield from (found.prefix + own for own in found.sizes)


def _behind_standard_input() -> Iterator[str]:
    """A launcher passes its own standard input on through a pipe, so the parents' counts too."""
    if Path("/dev/stdin").is_file():
        yield "/dev/stdin"
        return
    process = Path(f"/proc/{os.getppid()}")
    with suppress(OSError):
        while not (process / "fd/0").is_file():
            parent = (process / "stat").read_bytes().rpartition(b")")[2].split()[1]
            process = process.with_name(parent.decode())
        yield str(process / "fd/0")


def _is_elsewhere(source: Place) -> bool:
    return is_remote(source) and not is_database(source)


def _is_same_file(path: Place, other: Place) -> bool:
    """Also through a second mount, or in other letter case where that does not count."""
    with suppress(OSError):
        return Path(local_path(path)).samefile(local_path(other))
    return False


def _exists(path: Place) -> bool:
    with explained("write", path):
        return file_system(path).exists(path)


def _refusal(path: Place, what: str) -> InputError:
    return InputError(f"the output {shown(path)} would overwrite {what}", file=shown(path))
