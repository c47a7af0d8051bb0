"""Writes the ranks' rows into the places that a model file has set aside for them.

Where all ranks see the file, each writes its own rows. Otherwise the rows pass through the root.
"""

import errno
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import IO, NamedTuple

import numpy as np

from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans
from alswr.parallel.transfers import as_bytes

BLOCK_BYTES = 1 << 24

Writing = Callable[[], AbstractContextManager[None]]
"""Collective. Surrounds local work, whose failure becomes one error on every rank."""


class Part(NamedTuple):
    rows: np.ndarray
    partition: Partition
    offset: int
    """Of the table's first byte in the file."""

    @property
    def row_bytes(self) -> int:
        return self.rows.itemsize * int(np.prod(self.rows.shape[1:]))


def write_parts(group: Group, path: str, parts: list[Part], writing: Writing) -> None:
    """Collective. The root has made the file, under a name that no other file has."""
    with ExitStack() as closing:
        file = None
        with writing(), suppress(*() if group.is_root else (OSError,)):
            file = closing.enter_context(open(path, "r+b", buffering=0))  # noqa: PTH123
        if all(group.gather_all(file is not None)):
            with writing():
                for part in parts:
                    for start, stop in _blocks(part, len(part.rows)):
                        _write(file, part, part.partition.start + start, part.rows[start:stop])
                _finish(file, syncs=not group.is_root)  # the root syncs as it renames
            return
        group.detail("Not every rank sees the file, so its rows pass through the first")
        for part in parts:
            for start, stop in _blocks(part, part.partition.total):
                block = _at_root(group, part, start, stop)
                with writing():
                    if group.is_root:
                        _write(file, part, start, block)
        with writing():
            _finish(file, syncs=False)


def own_rows(partition: Partition, start: int, stop: int) -> slice:
    """Where those of the rows from `start` up to `stop` that this rank owns stand among its own."""
    first, last = np.clip([start, stop], partition.start, partition.stop) - partition.start
    return slice(int(first), int(last))


def _blocks(part: Part, rows: int) -> Iterator[tuple[int, int]]:
    return spans(rows * bool(part.row_bytes), max(1, BLOCK_BYTES // max(1, part.row_bytes)))


def _at_root(group: Group, part: Part, start: int, stop: int) -> np.ndarray:
    mine, nothing = part.rows[own_rows(part.partition, start, stop)], np.zeros(group.size, np.int64)
    receiving = part.partition.overlap(start, stop) if group.is_root else nothing
    return group.alltoallv(mine, np.append(len(mine), nothing[1:]), receiving)


def _write(file: IO[bytes] | None, part: Part, first_row: int, rows: np.ndarray) -> None:
    assert file is not None
    left, offset = as_bytes(rows), part.offset + first_row * part.row_bytes
    # Without a lock an NFS client may write a whole cached page, over another rank's rows.
    with suppress(OSError):
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, len(left), offset)
    while len(left):
        written = os.pwrite(file.fileno(), left.data, offset)
        left, offset = left[written:], offset + written


def _finish(file: IO[bytes] | None, *, syncs: bool) -> None:
    """A network file system may report a full disk only now."""
    if file is None:
        return
    if syncs:
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
                raise
    file.close()
