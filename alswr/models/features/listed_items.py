"""Reads the table of --items, and adds the items that only it names to a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.building import Entries
from alswr.data.distributing import EntryBlock
from alswr.data.ids import Ids, number_ids
from alswr.datasets.dataset import Dataset
from alswr.datasets.origin import joined, origin_of
from alswr.errors import InputError
from alswr.io.columns.names import find_column
from alswr.io.options import ReadOptions
from alswr.io.repeats import one_row_each
from alswr.io.tables import read_item_rows
from alswr.models.features.options import FeatureOptions, Role
from alswr.ranking.catalog import Catalog


def listed_ids(details: pl.DataFrame, like: Ids) -> Ids:
    """Collective. The ids of a table's items."""
    share = like.group.share(len(details))
    ids = number_ids(like.group, details["item"][share.own], np.ones(share.size))[0]
    return replace(ids, given_type=like.given_type)


def read_details(
    items: Ids, table: Any, reading: ReadOptions, columns: Sequence[tuple[Role, str]]
) -> pl.DataFrame:
    """Collective. A row for each item of the table, whole on every rank."""
    if isinstance(table, Catalog):
        rows = table.given
    else:
        rows = read_item_rows(items.group, table, reading, items.gathered())[0]
    repeated = rows.filter(pl.col("item").is_duplicated())
    for given in (name for role, name in columns if role == "vector_col" and len(repeated)):
        name = find_column(rows.columns[1:], given, "--vector-col")
        distinct = repeated.select("item", name).drop_nulls().unique(maintain_order=True)["item"]
        for item in distinct.filter(distinct.is_duplicated())[:1]:
            raise InputError(f"--items: the rows of item {item} differ in their {name}")
    return one_row_each(rows)


def with_listed_items(
    dataset: Dataset, options: FeatureOptions, reading: ReadOptions
) -> tuple[Dataset, pl.DataFrame]:
    """Collective. `with_items` for the table that a model is to learn from, and its details."""
    details = read_details(dataset.items(), options.items, reading, options.columns)
    used, listed = dataset.items(), listed_ids(details, dataset.items())
    shared = dataset.group.sum(int((used.numbers(listed.local) >= 0).sum()))
    if not shared:
        raise InputError(
            f"--items describes no item of the input: it has ids such as {details['item'][0]}, "
            f"and the input has {used.names(np.zeros(1, np.int32))[0]}"
        )
    dataset.group.say(
        f"--items adds {listed.total - shared:,} items that nobody has used"
        + f", and lacks {used.total - shared:,} of the input's" * (shared < used.total)
    )
    origin = joined(dataset.origin, origin_of(dataset.group, [options.items], ReadOptions()))
    return replace(with_items(dataset, listed), origin=origin), details


def with_items(dataset: Dataset, listed: Ids) -> Dataset:
    """Collective. With these items among the primary action's. It may empty the given dataset."""
    group, entries = dataset.group, dataset.actions[dataset.primary]
    used = entries.items
    is_new = used.numbers(listed.local) < 0
    if not group.sum(int(is_new.sum())):
        return dataset
    counts = np.zeros(used.total, np.int64)
    for block in entries.blocks:
        counts += np.bincount(block.fields["column"], minlength=used.total)
    work = group.sum_scattered(counts, used.partition)
    ids = pl.concat([used.local.cast(pl.String), listed.local.filter(is_new).cast(pl.String)])
    items, numbers = number_ids(group, ids, np.pad(work, (0, len(ids) - len(work))))
    numbers = group.allgatherv(numbers[: len(work)])
    blocks = [
        EntryBlock(own.order, own.rows, own.fields | {"column": numbers[own.fields["column"]]})
        for own in entries.blocks
    ]
    entries.blocks.clear()
    items = replace(items, given_type=used.given_type)
    widened = Entries(entries.users, items, blocks, entries.fields)
    return replace(dataset, actions=dataset.actions | {dataset.primary: widened})
