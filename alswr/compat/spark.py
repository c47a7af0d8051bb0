"""The folder that Spark's ALSModel saves and loads: metadata, and two Parquet tables of vectors."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import polars as pl

from alswr.data.ids import Ids, as_integers, number_ids
from alswr.datasets.vectors import sent_to_owners
from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io import folders
from alswr.io.encoders import write_parquet
from alswr.io.files import replacing
from alswr.io.filesystems import file_system
from alswr.io.options import ReadOptions
from alswr.io.places import explained, shown
from alswr.io.tables import read_table
from alswr.linalg.factors import Factors
from alswr.models.embeddings import Embeddings
from alswr.models.factor_model import FactorModel
from alswr.parallel.group import Group
from alswr.parallel.partition import spans

_TABLES = ("userFactors", "itemFactors")
_FRAME_NUMBERS = 1 << 22


def is_spark_model(path: object) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    return folders.is_folder(_within(path, _TABLES[0]), "read")


def read_spark_sides(group: Group, path: Place) -> tuple[Embeddings, Embeddings]:
    """Collective. The users and the items. Spark has no biases, so they are 0."""
    users, items = (_read_side(group, _within(path, name)) for name in _TABLES)
    if users.factors.count != items.factors.count:
        raise InputError(
            f"{shown(path)}: the users' and the items' vectors differ in length", file=shown(path)
        )
    return users, items


def _read_side(group: Group, path: str) -> Embeddings:
    table = read_table(group, path, ReadOptions())
    features = table.schema.get("features")
    if "id" not in table.columns or not (
        isinstance(features, pl.List) and features.inner.is_float()
    ):
        raise InputError(
            f"{shown(path)} lacks the columns id and features that Spark saves", file=shown(path)
        )
    lengths = set().union(*group.gather_all(set(table["features"].list.len().unique())))
    if len(lengths) > 1 or not all(lengths) or group.sum(table["id"].null_count()):
        raise InputError(
            f"{shown(path)}: every row needs an id, and a vector of the same length",
            file=shown(path),
        )
    ids, numbers = number_ids(group, table["id"], np.ones(len(table), np.int64))
    if ids.total != group.sum(len(table)):
        raise InputError(f"{shown(path)} has more than one vector for an id", file=shown(path))

    vectors = table["features"].cast(pl.Array(pl.Float32, lengths.pop()))
    own = sent_to_owners(ids, numbers, vectors.to_numpy())
    if group.sum(np.count_nonzero(~np.isfinite(own))):
        raise InputError(f"{shown(path)} has factors that are not finite", file=shown(path))
    return Embeddings(ids, Factors.of(own, np.zeros(len(own))))


def write_spark_model(
    model: FactorModel, path: Place, inputs: Iterable[object] = (), *, replace: bool = False
) -> None:
    """Collective. Spark only takes dot products, so biases and the mean become two more factors.

    A user is (x, bias, 1), and an item is (y, 1, bias + mean).
    """
    group, users, items = model.group, model.user_side.factors, model.item_side.factors
    folders.check_folder(group, path, inputs, ("metadata", *_TABLES), replace=replace)
    with group.agreed():
        ids = _as_int32(model.users, "user"), _as_int32(model.items, "item")
    sides = [[users.unpadded], [items.unpadded]]
    if model.has_bias:
        sides[0] += [users.bias, np.ones_like(users.bias)]
        sides[1] += [np.ones_like(items.bias), items.bias + np.float32(model.mean)]
    with folders.publishing(group, path) as staging:
        for name, own, columns in zip(_TABLES, ids, sides, strict=True):
            with _new_file(staging, name, f"part-{group.rank:05}.parquet") as file:
                write_parquet(_frames(own, columns), file)
        if group.is_root:
            with _new_file(staging, "metadata", "part-00000") as file:
                file.write_text(_metadata(users.count + len(sides[0]) - 1))


def _as_int32(ids: Ids, what: str) -> pl.Series:
    narrow = as_integers(ids.local).cast(pl.Int32, strict=False)
    if narrow.has_nulls():
        raise InputError(
            f"Spark takes only 32-bit integers as ids, and the {what} "
            f"{ids.local.filter(narrow.is_null())[0]} is none. Train on ids that you have "
            "numbered (as Spark's StringIndexer does), or export a table, which keeps any id"
        )
    return narrow


def _frames(ids: pl.Series, columns: list[np.ndarray]) -> Iterator[pl.DataFrame]:
    for start, stop in list(spans(len(ids), _FRAME_NUMBERS // columns[0].shape[1])) or [(0, 0)]:
        vectors = pl.Series(np.column_stack([column[start:stop] for column in columns]))
        yield pl.DataFrame({"id": ids[start:stop], "features": vectors.cast(pl.List(pl.Float32))})


def _metadata(rank: int) -> str:
    facts = {
        "class": "org.apache.spark.ml.recommendation.ALSModel",
        "timestamp": round(time.time() * 1000),
        "sparkVersion": "3.0.0",  # of the layout, which later versions have kept
        "uid": "ALS_alswr",
        "paramMap": {},
        "defaultParamMap": {
            "userCol": "user",
            "itemCol": "item",
            "predictionCol": "prediction",
            "coldStartStrategy": "nan",
            "blockSize": 4096,
        },
        "rank": rank,
    }
    return json.dumps(facts) + "\n"


def _new_file(staging: str, folder: str, name: str) -> AbstractContextManager[Path]:
    with explained("write", staging):
        file_system(staging).make_folder(f"{staging}/{folder}")
    return replacing(f"{staging}/{folder}/{name}")


def _within(folder: Place, name: str) -> str:
    return f"{os.fspath(folder).rstrip('/')}/{name}"
