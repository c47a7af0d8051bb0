"""From a table of item details to the features of a model's items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.building import Entries
from alswr.data.distributing import EntryBlock
from alswr.data.ids import Ids, number_ids
from alswr.data.lookup import places_in
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import Dataset
from alswr.datasets.origin import joined, origin_of
from alswr.errors import InputError
from alswr.io.columns.names import find_column
from alswr.io.options import ReadOptions
from alswr.io.tables import read_items
from alswr.models.features.columns import Column
from alswr.models.features.options import FeatureOptions
from alswr.models.tables import Shard, Tables
from alswr.parallel.partition import Partition, offsets
from alswr.settings import flag


@dataclass(frozen=True)
class Encoder:
    """The columns that a model learned from. Its methods are collective."""

    columns: Sequence[Column]

    @classmethod
    def learned(
        cls, items: Ids, details: pl.DataFrame, options: FeatureOptions
    ) -> tuple["Encoder", SparseRows]:
        """Also returns the features of this rank's items. `details` is whole on every rank."""
        own, found = _rows_of(items, details), []
        for role, given in options.columns:
            name = find_column(details.columns[1:], given, flag(role))
            column, rows = Column.learned(role, items, own[name], name)
            if not column.terms.total:
                lack = "no word that two items share" if role == "text_col" else "no values"
                raise InputError(f"--items: the column {name} has {lack}")
            found.append((column, rows))
        columns, parts = zip(*found, strict=True)
        return cls(columns), _side_by_side(parts)

    @property
    def width(self) -> int:
        return sum(column.terms.total for column in self.columns)

    def rows(self, items: Ids, details: pl.DataFrame) -> SparseRows:
        """The features of this rank's items, from a later table."""
        if missing := [own.name for own in self.columns if own.name not in details.columns[1:]]:
            raise InputError(
                f"--items has no column {missing[0]!r}, which the model learned from; "
                f"it has {', '.join(details.columns[1:]) or 'only ids'}"
            )
        own = _rows_of(items, details)
        return _side_by_side([column.rows(items, own[column.name]) for column in self.columns])

    def facts(self) -> list[dict[str, Any]]:
        return [{"role": own.role, "name": own.name, "spread": own.spread} for own in self.columns]

    def shards(self) -> dict[str, Shard]:
        return {
            f"features/{number}/{part}": getattr(column, part)
            for number, column in enumerate(self.columns)
            for part in ("terms", "numbers")
        }

    @classmethod
    def read(cls, tables: Tables, facts: list[dict[str, Any]]) -> "Encoder":
        """The inverse of `facts` and `shards`."""
        columns = []
        for number, own in enumerate(facts):
            terms = tables.ids(f"features/{number}/terms")
            numbers = tables.rows(f"features/{number}/numbers", terms.partition, row_shape=())
            columns.append(Column(terms=terms, numbers=numbers, **own))
        return cls(columns)


def listed_ids(details: pl.DataFrame, like: Ids) -> Ids:
    """Collective. The ids of a table's items."""
    share = Partition.even(len(details), like.group.rank, like.group.size)
    ids = number_ids(like.group, details["item"][share.start : share.stop], np.ones(share.size))[0]
    return replace(ids, given_type=like.given_type)


def with_listed_items(
    dataset: Dataset, table: Any, reading: ReadOptions
) -> tuple[Dataset, pl.DataFrame]:
    """Collective. `with_items` for the table that a model is to learn from, and its details."""
    details = read_items(dataset.group, table, reading, dataset.items().gathered())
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
    origin = joined(dataset.origin, origin_of(dataset.group, [table], ReadOptions()))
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


def _rows_of(items: Ids, details: pl.DataFrame) -> pl.DataFrame:
    """A row for each of this rank's items, of nulls if the table lacks it."""
    places = pl.Series(places_in(details["item"], items.local))
    return details.select(pl.all().gather(places.set(places < 0, None)))


def _side_by_side(parts: Sequence[SparseRows]) -> SparseRows:
    if len(parts) == 1:
        return parts[0]
    firsts = offsets([own.width for own in parts]).tolist()
    order = np.argsort(np.concatenate([own.entry_rows() for own in parts]), kind="stable")
    columns = np.concatenate([own.columns + at for own, at in zip(parts, firsts, strict=False)])
    values = np.concatenate([own.values for own in parts])
    starts = np.sum([own.starts for own in parts], axis=0)
    return SparseRows(starts, columns[order], values[order], firsts[-1])
