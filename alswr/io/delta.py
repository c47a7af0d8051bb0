"""Delta Lake. Its log says which Parquet files are current, and the ranks read those as any."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from alswr.errors import InputError, import_extra
from alswr.io.file import File
from alswr.io.filesystems import file_system
from alswr.io.places import explained, shown


def snapshot(root: str, files: list[File], *, is_whole: bool) -> list[File]:
    """The files outside the table, and then its current ones in the order of their writing.

    Unless `is_whole`, the user chose some of its files, with a glob or a partition's folder.
    """
    deltalake, system = import_extra("deltalake", "delta"), file_system(root)
    with explained("read the Delta table", root, (Exception,)), _with_local_log(root) as local:
        table = deltalake.DeltaTable(local)
        added = pl.DataFrame(table.get_add_actions()).sort("modification_time", "path")
        _check_readable(table, added)
        columns = _stored_names(table)
        keys = table.metadata().partition_columns
    values = added.select(
        "path", *(pl.col("partition").struct[key].cast(pl.String) for key in keys)
    )
    columns = {name: stored for name, stored in columns.items() if name not in keys}
    found = {system.absolute(file.place): file for file in files}
    current = []
    for path, *partition in values.iter_rows():
        if file := found.pop(system.absolute(f"{root}/{unquote(path)}"), None):
            partitions = dict(zip(keys, partition, strict=True))
            current.append(replace(file, partitions=partitions, columns=columns))
        elif is_whole:
            raise InputError(
                f"the Delta table {shown(root)} needs {shown(unquote(path))}, "
                "which is not in its folder",
                file=shown(root),
            )
    return [file for place, file in found.items() if not place.startswith(f"{root}/")] + current


def _check_readable(table: Any, added: pl.DataFrame) -> None:
    if "deletion_vector" in added.columns and added["deletion_vector"].count():
        raise ValueError(
            "it marks deleted rows with deletion vectors; "
            "`REORG TABLE ... APPLY (PURGE)` rewrites it without them"
        )
    if table.metadata().configuration.get("delta.columnMapping.mode") == "id":
        raise ValueError("it maps its columns by id; export its current rows as Parquet")


def _stored_names(table: Any) -> dict[str, str]:
    is_mapped = table.metadata().configuration.get("delta.columnMapping.mode") == "name"
    return {
        field.name: field.metadata["delta.columnMapping.physicalName"] if is_mapped else field.name
        for field in table.schema().fields
    }


@contextmanager
def _with_local_log(root: str) -> Iterator[str]:
    """A remote log is fetched by the client that reads the data, so that one login serves both."""
    system = file_system(root)
    if system.is_local:
        yield root
        return
    log = system.find(f"{root}/_delta_log")
    with tempfile.TemporaryDirectory(prefix="alswr-") as folder:
        for name in log.sizes:
            copy = Path(folder, "_delta_log", Path(name).relative_to(str(log.base)))
            if ".." not in copy.parts:
                copy.parent.mkdir(parents=True, exist_ok=True)
                with system.open(log.prefix + name, 1 << 20) as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
        yield folder
