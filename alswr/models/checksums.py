"""The checksums in a model file: one for each attribute and table, the same from any ranks."""

import zlib
from typing import Any

import numpy as np
import polars as pl

from alswr.data import fingerprints
from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.models.tables import Shard
from alswr.parallel.group import Group

ATTRIBUTE = "checksums"
"""The root attribute that holds them."""


def of_attribute(value: Any) -> str:
    """Of a value as the file gives it back."""
    return f"{zlib.crc32(repr(np.asarray(value).tolist()).encode()):08x}"


def of_shard(group: Group, shard: Shard) -> str:
    """Collective. Of a table's content, and of what says how to read it."""
    if isinstance(shard, SparseRows):
        rows = group.partition(len(shard))
        return f"{rows.total} {fingerprints.of_sparse(group, rows, shard)}"
    if not isinstance(shard, Ids):
        rows = group.partition(len(shard))
        shape = "x".join(map(str, (rows.total, *shard.shape[1:])))
        return f"{shape} {shard.dtype.name} {fingerprints.of_array(group, rows, shard)}"
    if shard.local.dtype == pl.String:
        content = fingerprints.of_ids(shard)
    else:
        content = fingerprints.of_array(group, shard.partition, shard.local.to_numpy())
    return f"{shard.total} {shard.given_type or 'id'} {content}"
