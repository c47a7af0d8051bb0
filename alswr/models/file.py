"""The model file: one HDF5 file of attributes and sharded tables, for any number of ranks.

The h5py wheel has no parallel HDF5, so one rank writes, a bounded block at a time. All ranks read.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import h5py
import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.files import local_copy, replacing
from alswr.io.places import shown
from alswr.models.tables import Shard
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans

FORMAT_VERSION = 1
_BLOCK_BYTES = 1 << 25


def write_model(
    group: Group, path: Any, attributes: Mapping[str, Any], shards: Mapping[str, Shard]
) -> None:
    """Collective. Join the ranks' shards in rank order. The file appears whole or not at all.

    Attributes that are lists or dicts are stored as JSON, and None is left out.
    """
    with ExitStack() as publishing, ExitStack() as closing:
        file = None
        with _writing(group, path):
            if group.is_root:
                temporary = publishing.enter_context(replacing(path))
                file = h5py.File(temporary, "w", locking=False)
                closing.callback(_close_quietly, file)
                for name, value in {"format_version": FORMAT_VERSION, **attributes}.items():
                    if value is not None:
                        is_nested = isinstance(value, dict | list | tuple)
                        file.attrs[name] = json.dumps(value) if is_nested else value
        for name, shard in shards.items():
            for part, rows in _plain_parts(group, name, shard).items():
                _write_rows(group, path, file, part, rows)
            if file is not None and isinstance(shard, Ids) and shard.given_type:
                file[name].attrs["given_type"] = shard.given_type
        with _writing(group, path):
            if file is not None:
                file.close()
                publishing.close()


class ModelFile:
    """The `Tables` of an open file."""

    only_factors = False

    def __init__(self, group: Group, path: Any, file: h5py.File) -> None:
        self.group, self.path, self._file = group, path, file

    def __contains__(self, name: str) -> bool:
        return name in self._file or name in self._file.attrs

    def attribute(self, name: str) -> Any:
        with _reading(self.group, self.path):
            value = self._file.attrs[name]
        return value.item() if isinstance(value, np.generic) else value

    def nested(self, name: str) -> Any:
        """An attribute that was a list or a dict."""
        return json.loads(self.attribute(name))

    def ids(self, name: str) -> Ids:
        """A dictionary, in even shards."""
        with _reading(self.group, self.path):
            table = self._file[name]
            share = Partition.even(len(table), self.group.rank, self.group.size)
            if h5py.check_string_dtype(table.dtype):
                text = pl.Series(table[share.start : share.stop].tolist(), dtype=pl.Binary)
                local = text.cast(pl.String)
            else:
                local = pl.Series(table[share.start : share.stop], dtype=pl.Int64)
            given_type = table.attrs.get("given_type")
        return Ids(self.group, local.rename("id"), share, given_type)

    def rows(self, name: str, partition: Partition, out: np.ndarray | None = None) -> np.ndarray:
        """This rank's rows of a table. `out` may be wider than the table."""
        with _reading(self.group, self.path):
            table = self._file[name]
            _require(len(table) == partition.total, f"{name} has the wrong length")
            if out is None:
                return table[partition.start : partition.stop]
            if len(out):
                table.read_direct(
                    out, np.s_[partition.start : partition.stop], np.s_[:, : table.shape[1]]
                )
            return out

    def sparse(self, name: str, partition: Partition, width: int) -> SparseRows:
        """This rank's rows of a sparse table. They are checked, as kernels trust them."""
        with _reading(self.group, self.path):
            table = self._file[name]
            starts = table["starts"][partition.start : partition.stop + 1].astype(np.int64)
            _require(len(starts) == partition.size + 1, f"{name} has the wrong length")
            entries = slice(starts[0], starts[-1])
            columns = table["columns"][entries].astype(np.int32, copy=False)
            values = table["values"][entries].astype(np.float32, copy=False)
            _require(
                len(columns) == len(values) == starts[-1] - starts[0]
                and np.diff(starts).min(initial=0) >= 0
                and (not len(columns) or columns.view(np.uint32).max() < width),
                f"{name} points outside its table",
            )
        return SparseRows(starts - starts[0], columns, values, width)


@contextmanager
def open_model(group: Group, path: Any) -> Iterator[ModelFile]:
    """Collective. Open a model or a checkpoint, and refuse one of a later format."""
    with ExitStack() as stack:
        with _reading(group, path):
            local = stack.enter_context(local_copy(path))
            file = stack.enter_context(h5py.File(local, "r", locking=False))
            version = file.attrs["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{shown(path)} has format version {version}, and this alswr reads up to "
                    f"{FORMAT_VERSION}; upgrade alswr"
                )
        yield ModelFile(group, path, file)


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


def _write_rows(group: Group, path: Any, file: Any, name: str, rows: Any) -> None:
    partition, is_text = group.partition(len(rows)), isinstance(rows, pl.Series)
    row_shape = rows.shape[1:]
    with _writing(group, path):
        if group.is_root:
            dtype = h5py.string_dtype() if is_text else rows.dtype
            table = file.create_dataset(name, (partition.total, *row_shape), dtype)
    row_bytes = 256 if is_text else rows.itemsize * max(1, int(np.prod(row_shape)))
    nothing = np.zeros(group.size, np.int64)
    for start, stop in spans(partition.total, max(1, _BLOCK_BYTES // row_bytes)):
        counts = partition.overlap(start, stop)
        first = min(max(start - partition.start, 0), len(rows))
        mine = rows[first : first + int(counts[group.rank])]
        if is_text:
            block: Any = exchange_frames(group, [mine.to_frame(), *[None] * (group.size - 1)])
        else:
            sending = np.append(len(mine), nothing[1:])
            block = group.alltoallv(mine, sending, counts if group.is_root else nothing)
        with _writing(group, path):
            if group.is_root:
                table[start:stop] = pl.concat(block).to_series().to_numpy() if is_text else block


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise OSError(fault)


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
            raise InputError(f"cannot write {shown(path)}: {_reason(error)}") from error


@contextmanager
def _reading(group: Group, path: Any) -> Iterator[None]:
    with group.agreed():
        try:
            yield
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"cannot read the model {shown(path)}: {_reason(error)}") from error
        except (OSError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{shown(path)} is not an alswr model, or is damaged: {error}"
            ) from error


def _reason(error: Exception) -> str:
    number = getattr(error, "errno", None)
    return os.strerror(number) if number else str(error)
