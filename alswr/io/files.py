"""Single files that appear whole or not at all, here or behind a URL. Nothing is collective."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from alswr.errors import InputError
from alswr.io.listing import is_stream, list_files
from alswr.io.places import (
    Place,
    explained,
    file_system,
    is_database,
    is_remote,
    local_path,
    scheme,
    shown,
)

# An upload to these appears only once it is complete, and they have no cheap rename.
OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "az")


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
        if is_remote(path):
            system, target = file_system(path)
            is_folder = system.isdir(target)
            system.pipe_file(probe := hidden_beside(target), b"")
            system.rm_file(probe)
        else:
            local = Path(local_path(path)).resolve()
            is_folder = local.is_dir()
            if local.exists() and not os.access(local, os.W_OK):
                raise PermissionError("it is read-only")
            tempfile.TemporaryFile(dir=local.parent).close()
        if is_folder or os.fspath(path).endswith("/"):
            raise IsADirectoryError("it is a folder, and this output is one file")


def check_not_input(path: Place, inputs: Iterable[object]) -> None:
    """Refuse a file or folder that is, or holds, a file of the `inputs`. Frames are skipped."""
    target = _resolved(path)
    for source in inputs:
        if not isinstance(source, str | os.PathLike) or source == "-" or is_stream(source):
            continue
        places = [os.fspath(source).removeprefix("sqlite:///")]
        if is_remote(source) == is_remote(path) and not is_database(source):
            with suppress(InputError):  # the reader reports a missing input
                places += [file.place for file in list_files(source)]
        if any(f"{_resolved(place)}/".startswith(f"{target}/") for place in places):
            raise InputError(
                f"the output {shown(path)} would overwrite the input {shown(source)}",
                file=shown(path),
            )


@contextmanager
def replacing(path: Place) -> Iterator[Path]:
    """A local path to write. It becomes `path` if the block ends without an error."""
    if is_remote(path) or is_stream(path):
        with tempfile.TemporaryDirectory(prefix="alswr-") as folder:
            temporary = Path(folder, Path(path).name)
            with explained("write", temporary):
                yield temporary
            with explained("write", path):
                _deliver(temporary, path)
        return
    target = Path(local_path(path)).resolve()
    temporary = Path(hidden_beside(str(target)))
    try:
        with explained("write", path):
            if target.exists():  # a private file's next version is private from its first byte
                temporary.touch(0o600)
            yield temporary
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def local_copy(path: Place) -> Iterator[Path]:
    """The file itself if it is local, else a download that lasts as long as the block."""
    if not is_remote(path):
        local = Path(local_path(path))
        with explained("read", path):
            local.open("rb").close()
        yield local
        return
    with tempfile.TemporaryDirectory(prefix="alswr-") as folder:
        local = Path(folder, "download")
        with explained("read", path):
            system, source = file_system(path)
            system.get_file(source, str(local))
        yield local


def hidden_beside(path: str) -> str:
    """A new name in the same folder, which readers of part files skip."""
    folder, slash, name = path.rstrip("/").rpartition("/")
    return f"{folder}{slash}.alswr-{secrets.token_hex(4)}-{name[-60:]}"


def _deliver(temporary: Path, path: Place) -> None:
    if not is_remote(path):
        with temporary.open("rb") as source, Path(local_path(path)).open("wb") as stream:
            shutil.copyfileobj(source, stream)
        return
    system, target = file_system(path)
    if scheme(path) in OBJECT_STORES:
        system.put_file(str(temporary), target)
        return
    staged = hidden_beside(target)
    try:
        system.put_file(str(temporary), staged)
        system.mv(staged, target, overwrite=True)
    finally:
        if system.exists(staged):
            system.rm_file(staged)


def _resolved(place: Place) -> str:
    if is_remote(place):
        return os.fspath(place).rstrip("/").replace("s3a://", "s3://", 1)
    return os.path.realpath(local_path(place)).rstrip("/")
