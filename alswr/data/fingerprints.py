"""Checksums of sharded tables that are the same for any ranks and threads."""

from collections.abc import Callable

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.kernels.fingerprint import fingerprint
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets, spans

_BLOCK_ROWS = 1 << 14

Words = tuple[np.ndarray, np.ndarray]
"""Where each row of a block starts, and the block's content in 32-bit numbers."""


def of_sparse(group: Group, partition: Partition, rows: SparseRows) -> str:
    """Collective. Of the columns and the values of sparse rows."""
    return "".join(
        _total(group, partition, lambda a, b, own=own: (rows.starts[a : b + 1], own))  # type: ignore[misc]
        for own in (rows.columns, rows.values)
    )


def of_array(group: Group, partition: Partition, rows: np.ndarray) -> str:
    """Collective. For rows of numbers of any type."""
    width = int(np.prod(rows.shape[1:])) * max(1, rows.itemsize // 4)

    def words(start: int, stop: int) -> Words:
        block = rows[start:stop].ravel()
        if block.itemsize < 4:
            block = block.view(f"u{block.itemsize}").astype(np.int32)
        return np.arange(stop - start + 1) * width, block

    return _total(group, partition, words)


def of_ids(ids: Ids) -> str:
    """Collective. Of a dictionary's ids, as text."""

    def words(start: int, stop: int) -> Words:
        text = ids.local[start:stop].cast(pl.String)
        joined = np.frombuffer(text.str.join().item().encode(), np.uint8)
        return offsets(text.str.len_bytes().to_numpy()), joined.astype(np.int32)

    return _total(ids.group, ids.partition, words)


def _total(group: Group, partition: Partition, words: Callable[[int, int], Words]) -> str:
    def of_block(span: tuple[int, int]) -> int:
        starts, content = words(*span)
        return fingerprint(starts, content.view(np.int32), partition.start + span[0])

    mine = sum(group.threads.map(of_block, spans(partition.size, _BLOCK_ROWS)))
    return f"{sum(group.gather_all(mine)) % 2**64:016x}"
