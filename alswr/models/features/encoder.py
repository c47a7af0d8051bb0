"""From a table of item details to the features of a model's items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.lookup import places_in
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.columns.names import find_column
from alswr.models.features.columns import Column, interpreted
from alswr.models.features.options import FeatureOptions, Role
from alswr.models.tables import Shard, Tables
from alswr.parallel.partition import offsets
from alswr.settings import flag


@dataclass(frozen=True)
class Encoder:
    """The columns that a model learned from. Its methods are collective."""

    columns: Sequence[Column]

    @classmethod
    def learned(
        cls, items: Ids, details: pl.DataFrame, options: FeatureOptions
    ) -> tuple[Encoder, SparseRows]:
        """Also returns the features of this rank's items. `details` is whole on every rank."""
        found = []
        for role, given in options.columns:
            name = find_column(details.columns[1:], given, flag(role))
            column, rows = Column.learned(role, items, _cells(items, details, role, name), name)
            if not column.terms.total:
                lack = "no word that two items share" if role == "text_col" else "no values"
                raise InputError(f"--items: the column {name} has {lack}")
            items.group.say(f"The column {name} gives {column.terms.total:,} features")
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
        parts = [
            own.rows(items, _cells(items, details, own.role, own.name)) for own in self.columns
        ]
        return _side_by_side(parts)

    @property
    def named(self) -> list[tuple[Role, str]]:
        return [(own.role, own.name) for own in self.columns]

    def facts(self) -> list[dict[str, Any]]:
        return [{"role": own.role, "name": own.name, "spread": own.spread} for own in self.columns]

    def shards(self) -> dict[str, Shard]:
        return {
            f"features/{number}/{part}": getattr(column, part)
            for number, column in enumerate(self.columns)
            for part in ("terms", "numbers")
        }

    @classmethod
    def read(cls, tables: Tables, facts: list[dict[str, Any]]) -> Encoder:
        """The inverse of `facts` and `shards`."""
        columns = []
        for number, own in enumerate(facts):
            terms = tables.ids(f"features/{number}/terms")
            numbers = tables.rows(f"features/{number}/numbers", terms.partition, row_shape=())
            columns.append(Column(terms=terms, numbers=numbers, **own))
        return cls(columns)


def _cells(items: Ids, details: pl.DataFrame, role: Role, name: str) -> pl.Series:
    """One for each of this rank's items, which is null if the table lacks the item."""
    places = pl.Series(places_in(details["item"], items.local))
    return interpreted(role, details[name]).gather(places.set(places < 0, None))


def _side_by_side(parts: Sequence[SparseRows]) -> SparseRows:
    if len(parts) == 1:
        return parts[0]
    firsts = offsets([own.width for own in parts]).tolist()
    order = np.argsort(np.concatenate([own.entry_rows() for own in parts]), kind="stable")
    columns = np.concatenate([own.columns + at for own, at in zip(parts, firsts, strict=False)])
    values = np.concatenate([own.values for own in parts])
    starts = np.sum([own.starts for own in parts], axis=0)
    return SparseRows(starts, columns[order], values[order], firsts[-1])
