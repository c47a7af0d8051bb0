"""The model file: one HDF5 file of attributes and sharded tables, for any number of ranks.

The h5py wheel has no parallel HDF5, so the root lays the file out, and then the ranks fill it in.
"""

import json
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import IO, Any

import h5py
import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.files import check_writable, first_bytes, local_copy, not_replaced, replacing
from alswr.io.filesystems import file_system
from alswr.io.places import explained, local_path, shown
from alswr.models import checksums
from alswr.models.file_parts import Part, own_rows, write_parts
from alswr.models.file_tables import MISREAD, ModelFile, reading, reason
from alswr.models.tables import Shard
from alswr.models.text_heaps import CheckedStream
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group
from alswr.parallel.partition import spans

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint"
"""The kind of a file that holds an unfinished fit."""
_TEXT_ROWS = 1 << 17


def write_model(
    group: Group,
    path: Any,
    attributes: Mapping[str, Any],
    shards: Mapping[str, Shard],
    guard: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> str:
    """Collective. Join the ranks' shards in rank order. The file appears whole or not at all.

    Attributes that are lists or dicts are stored as JSON, and None is left out. The root holds
    `guard` while it puts the file in place. Returns the file's `stamp_of`.
    """
    sums = {name: checksums.of_shard(group, shard) for name, shard in shards.items()}
    with ExitStack() as publishing, ExitStack() as closing:
        file, stamp, temporary, parts = None, "", None, []
        with _writing(group, path):
            if group.is_root:
                check_model_output(path, kind=attributes["kind"])
                temporary = publishing.enter_context(replacing(path))
                file = h5py.File(temporary, "w", locking=False)
                closing.callback(_close_quietly, file)
                versioned = {"format_version": FORMAT_VERSION, **attributes}
                stamp = _stamp(_write_attributes(file.attrs, versioned, sums))
        for name, shard in shards.items():
            for part, rows in _plain_parts(group, name, shard).items():
                if isinstance(rows, pl.Series):
                    _write_text(group, path, file, part, rows)
                else:
                    parts.append(_set_aside(group, path, file, part, rows))
            if file is not None and isinstance(shard, Ids) and shard.given_type:
                file[name].attrs["given_type"] = shard.given_type
        with _writing(group, path):
            if file is not None:
                file.close()
        write_parts(group, group.broadcast(str(temporary)), parts, lambda: _writing(group, path))
        with _writing(group, path):
            if group.is_root:
                with guard():
                    publishing.close()
    return group.broadcast(stamp)


@contextmanager
def open_model(group: Group, path: Any) -> Iterator[ModelFile]:
    """Collective. Open a model or a checkpoint, and refuse one of a later format."""
    with ExitStack() as stack:
        with reading(group, path):
            # Given a path, HDF5 would share any handle that this process has, and its settings.
            stream = stack.enter_context(stack.enter_context(local_copy(path)).open("rb"))
            file = stack.enter_context(_opened(stream))
            attributes = dict(file.attrs)
            version, stamp = attributes["format_version"], _stamp(attributes)
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{shown(path)} has format version {version}, and this alswr reads up to "
                    f"{FORMAT_VERSION}; upgrade alswr",
                    file=shown(path),
                )
        if len(set(group.gather_all(stamp))) > 1:
            raise InputError(
                f"the ranks see different files as {shown(path)}; was it being replaced?",
                file=shown(path),
            )
        yield ModelFile(group, path, file, attributes, stamp)


def check_model_output(path: Place, inputs: Iterable[object] = (), kind: str = "model") -> None:
    """Refuse to put a model, or a checkpoint, in the place of anything else."""
    check_writable(path, inputs)
    if not first_bytes(path):
        return
    held = _from_header(path, lambda file: file.attrs["format_version"] and file.attrs["kind"])
    if kind == CHECKPOINT and held not in (None, CHECKPOINT):
        raise InputError(
            f"{shown(path)} is a model, not a checkpoint; give --checkpoint another name",
            file=shown(path),
        )
    if held is None:
        wanted = kind if kind == CHECKPOINT else "model"
        raise not_replaced(path, f"is not an alswr {wanted}, or is damaged")


def stamp_of(path: Place) -> str | None:
    """A text that changes with the model in a file. None if there is no model."""
    return _from_header(path, lambda file: _stamp(file.attrs)) if first_bytes(path) else None


def is_model_file(source: Any) -> bool:
    """By its content if it is a local file, and by its ending if it is remote."""
    if not isinstance(source, str | os.PathLike):
        return False
    return os.fspath(source).lower().endswith((".h5", ".hdf5")) or h5py.is_hdf5(source)


def _plain_parts(group: Group, name: str, shard: Shard) -> dict[str, np.ndarray | pl.Series]:
    if isinstance(shard, Ids):
        return {name: shard.local if shard.local.dtype == pl.String else shard.local.to_numpy()}
    if not isinstance(shard, SparseRows):
        return {name: shard}
    starts = shard.starts + group.partition(len(shard.columns)).start
    return {
        f"{name}/starts": starts if group.is_root else starts[1:],
        f"{name}/columns": shard.columns,
        f"{name}/values": shard.values,
    }


def _set_aside(group: Group, path: Any, file: Any, name: str, rows: np.ndarray) -> Part:
    """Collective. Make a contiguous table whose bytes are still to be written."""
    partition, offset = group.partition(len(rows)), None
    with _writing(group, path):
        if group.is_root:
            settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            shape = partition.total, *rows.shape[1:]
            table = file.create_dataset(name, shape, rows.dtype, dcpl=settings)
            offset = table.id.get_offset()
    offset, dtype = group.broadcast((offset, rows.dtype))
    return Part(rows.astype(dtype, copy=False), partition, offset or 0)


def _write_text(group: Group, path: Any, file: Any, name: str, rows: pl.Series) -> None:
    """Collective. Texts lie in heaps that only the library can write, so the root does it."""
    partition = group.partition(len(rows))
    with _writing(group, path):
        if group.is_root:
            table = file.create_dataset(name, (partition.total,), h5py.string_dtype())
    for start, stop in spans(partition.total, _TEXT_ROWS):
        mine = rows[own_rows(partition, start, stop)].to_frame()
        block = exchange_frames(group, [mine, *[None] * (group.size - 1)])
        with _writing(group, path):
            if group.is_root:
                table[start:stop] = pl.concat(block).to_series().to_numpy()


def _write_attributes(
    stored: h5py.AttributeManager, attributes: Mapping[str, Any], sums: dict[str, str]
) -> dict[str, Any]:
    """Returns them as the file gives them back, with their checksums."""
    for name, value in attributes.items():
        if value is not None:
            is_nested = isinstance(value, dict | list | tuple)
            stored[name] = json.dumps(value) if is_nested else value
    written = dict(stored)
    own = {name: checksums.of_attribute(value) for name, value in written.items()}
    stored[checksums.ATTRIBUTE] = text = json.dumps({"attributes": own, "tables": sums})
    return written | {checksums.ATTRIBUTE: text}


def _stamp(attributes: Mapping[str, Any]) -> str:
    return " ".join(checksums.of_attribute(attributes[name]) for name in sorted(attributes))


def _from_header(path: Place, read: Callable[[h5py.File], str]) -> str | None:
    """None for a file of another kind. A remote one is not downloaded."""
    with (
        explained("read", path),
        file_system(path).open(local_path(path), 1 << 16) as stream,
        suppress(OSError, RuntimeError, *MISREAD),
        _opened(stream) as file,
    ):
        return read(file)
    return None


def _opened(stream: IO[bytes]) -> h5py.File:
    try:
        return h5py.File(CheckedStream(stream), "r")
    except BaseException as error:
        # h5py's frames hold a handle on the stream. If the error kept that alive until Python has
        # ended, HDF5 would crash in freeing it.
        traceback.clear_frames(error.__traceback__)
        raise


def _close_quietly(file: h5py.File) -> None:
    """After a failure, which closing would only repeat."""
    with suppress(OSError, RuntimeError):
        file.close()


@contextmanager
def _writing(group: Group, path: Any) -> Iterator[None]:
    with group.agreed():
        try:
            yield
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            message = f"cannot write {shown(path)}: {reason(error)}"
            raise InputError(message, file=shown(path)) from error
