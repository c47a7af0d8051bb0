"""The folder that Spark's ALSModel saves and loads: metadata, and two Parquet tables of vectors."""

import os

import numpy as np
import polars as pl

from alswr.algorithms.als.factors import Factors
from alswr.data.ids import number_ids
from alswr.data.routing import split_frame
from alswr.errors import InputError
from alswr.io import folders
from alswr.io.places import Place, shown
from alswr.io.tables import read_table
from alswr.models.als import Side
from alswr.options.reading import ReadOptions
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group

_TABLES = ("userFactors", "itemFactors")


def is_spark_model(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and folders.is_folder(_within(path, _TABLES[0]))


def read_spark_sides(group: Group, path: Place) -> tuple[Side, Side]:
    """Collective. The users and the items. Spark has no biases, so they are 0."""
    users, items = (_read_side(group, _within(path, name)) for name in _TABLES)
    if users.factors.count != items.factors.count:
        raise InputError(f"{shown(path)}: the users' and the items' vectors differ in length")
    return users, items


def _read_side(group: Group, path: str) -> Side:
    table = read_table(group, path, ReadOptions())
    features = table.schema.get("features")
    if "id" not in table.columns or not (
        isinstance(features, pl.List) and features.inner.is_float()
    ):
        raise InputError(f"{shown(path)} lacks the columns id and features that Spark saves")
    lengths = set().union(*group.gather_all(set(table["features"].list.len().unique())))
    if len(lengths) > 1 or not all(lengths) or group.sum(table["id"].null_count()):
        raise InputError(f"{shown(path)}: every row needs an id, and a vector of the same length")
    ids, numbers = number_ids(group, table["id"], np.ones(len(table), np.int64))
    if ids.total != group.sum(len(table)):
        raise InputError(f"{shown(path)} has more than one vector for an id")

    vectors = table["features"].cast(pl.Array(pl.Float32, lengths.pop()))
    table = pl.DataFrame({"number": numbers, "vector": vectors}).sort("number")
    sending = np.bincount(ids.partition.owners(numbers), minlength=group.size)
    table = pl.concat(exchange_frames(group, split_frame(table, sending))).sort("number")
    own = table["vector"].to_numpy()
    if group.sum(np.count_nonzero(~np.isfinite(own))):
        raise InputError(f"{shown(path)} has factors that are not finite")
    return Side(ids, Factors.of(own, np.zeros(len(own))))


def _within(folder: Place, name: str) -> str:
    return f"{os.fspath(folder).rstrip('/')}/{name}"
