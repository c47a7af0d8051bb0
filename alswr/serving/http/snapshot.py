"""An object as a file in memory, whose arrays all processes map and so share.

The file holds the arrays, then a pickle that refers to them, then where that pickle starts.
"""

import io
import mmap
import os
import pickle
import tempfile
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.lib.array_utils import byte_bounds

from alswr.kernels.shape import CACHE_LINE_BYTES
from alswr.models.base import Model
from alswr.parallel.group import Group
from alswr.parallel.threads import Threads

_FOOTER = 8


def new_file() -> IO[bytes]:
    """It has no name, so it goes with the last process that holds it."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("alswr-model"), "w+b")
    return tempfile.TemporaryFile()


def write(value: object, file: IO[bytes]) -> None:
    """With all that a model has prepared, or else with its state alone."""
    try:
        _write(value, file, keeps_prepared=True)
    except TypeError, AttributeError, pickle.PicklingError:
        file.seek(0)
        file.truncate()
        _write(value, file, keeps_prepared=False)


def read(descriptor: int) -> Any:
    """The map is copy-on-write, as kernels would compile again for read-only arrays."""
    memory = mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)
    start = int.from_bytes(memory[-_FOOTER:], "little")
    return _Unpickler(memory, io.BytesIO(memory[start:-_FOOTER])).load()


def _write(value: object, file: IO[bytes], *, keeps_prepared: bool) -> None:
    _Pickler(file, rest := io.BytesIO(), keeps_prepared).dump(value)
    start = file.tell()
    file.write(rest.getbuffer())
    file.write(start.to_bytes(_FOOTER, "little"))
    file.flush()


class _Pickler(pickle.Pickler):
    def __init__(self, arrays: IO[bytes], rest: IO[bytes], keeps_prepared: bool) -> None:
        super().__init__(rest, pickle.HIGHEST_PROTOCOL)
        self._arrays, self._keeps_prepared = arrays, keeps_prepared
        self._written: dict[int, tuple[np.ndarray, int]] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Group | Threads):
            return type(value).__name__
        if type(value) is not np.ndarray or value.dtype.hasobject or not value.size:
            return None
        whole = value
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        if not whole.flags.c_contiguous:
            return None
        # Views of one array stay so, and each keeps its place within a cache line.
        if id(whole) not in self._written:
            first = byte_bounds(whole)[0]
            self._arrays.write(bytes((first - self._arrays.tell()) % CACHE_LINE_BYTES))
            self._written[id(whole)] = whole, self._arrays.tell() - first
            self._arrays.write(whole.reshape(-1).view(np.uint8).data)
        start = value.ctypes.data + self._written[id(whole)][1]
        return value.shape, value.dtype, start, value.strides

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Model) and self._keeps_prepared:
            return object.__new__, (type(value),), vars(value)
        if isinstance(value, pl.Series) and value.dtype == pl.Int64 and not value.has_nulls():
            return pl.Series, (value.name, value.to_numpy())
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, memory: mmap.mmap, rest: IO[bytes]) -> None:
        super().__init__(rest)
        self._memory, self._group = np.frombuffer(memory, np.uint8), Group(threads=1)

    def persistent_load(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._group if key == "Group" else self._group.threads
        shape, dtype, start, strides = key
        return np.ndarray(shape, dtype, self._memory, start, strides)
