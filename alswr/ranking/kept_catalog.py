"""Keeps a model's last catalogue for as long as its file or frame stays the same."""

import os
import stat
import time
from typing import Any

import polars as pl

from alswr.io.options import ReadOptions
from alswr.parallel.group import Group
from alswr.ranking.catalog import Catalog

# A file that is written again within one tick of the kernel's clock keeps its times.
_SETTLED_NS = 20_000_000


class KeptCatalog:
    def __init__(self) -> None:
        self._kept: tuple[Any, ReadOptions, Catalog] | None = None

    def read(self, group: Group, data: Any, reading: ReadOptions, item_ids: pl.Series) -> Catalog:
        """Collective. Several ranks keep nothing, as they might disagree about a change."""
        if group.size > 1 or (version := _version_of(data)) is None:
            return Catalog.read(group, data, reading, item_ids)
        if (kept := self._kept) is not None:
            is_alike = kept[2].item_ids is item_ids and (kept[1] is reading or kept[1] == reading)
            if is_alike and _are_same(kept[0], version):
                return kept[2]
        catalog = Catalog.read(group, data, reading, item_ids)
        self._kept = version, reading, catalog
        return catalog


def file_version(path: Any) -> tuple[int, ...] | None:
    """Numbers that change with a local file, the first being when it last did. Otherwise None."""
    try:
        found = os.stat(path)  # noqa: PTH116
    except OSError, ValueError:
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    return found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino, found.st_dev


def _version_of(data: Any) -> Any:
    if isinstance(data, pl.DataFrame):
        return data.clone()  # it shares the memory until either is changed
    version = file_version(data) if isinstance(data, str | os.PathLike) else None
    return version if version and abs(time.time_ns() - version[0]) > _SETTLED_NS else None


def _are_same(one: Any, other: Any) -> bool:
    if isinstance(one, pl.DataFrame) and isinstance(other, pl.DataFrame):
        return one.dtypes == other.dtypes and one.equals(other)
    return type(one) is type(other) and one == other
