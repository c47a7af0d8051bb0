"""What a reader hands to the rest of alswr."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Final

import polars as pl

from alswr.data.ids import in_type
from alswr.parallel.group import Group
from alswr.parallel.ordering import common_blank, in_key_order

TICKS_PER_SECOND = 1_000_000
"""The unit of every time inside alswr."""
TICK: Final = "us"
"""What Polars calls that unit."""


@dataclass(frozen=True)
class Batch:
    """A bounded run of checked input rows, without nulls.

    `user` and `item` are Int64 or trimmed String, and may differ in type from batch to batch: 7
    and "7" are one id. `value` (finite Float32), `time` (Int64 microseconds since the epoch) and
    `action` (String) are in every batch of an input or in none.
    """

    rows: pl.DataFrame
    order: tuple[int, ...]
    """Sorting all ranks' batches by this puts the rows in the input's order."""
    id_types: Mapping[str, str] = field(default_factory=dict)
    """For `user` and `item`, the name of the Polars type in which a typed input gave them."""


def id_type_name(dtype: pl.DataType) -> str | None:
    """What `Batch.id_types` calls a type. None for one in which ids are not given back."""
    if dtype.is_integer() or dtype in (pl.String, pl.Categorical):
        return dtype.base_type().__name__
    return "String" if dtype == pl.Enum else None


def common_id_types(group: Group, id_types: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Collective. The types on which all ranks' batches agree. An input's parts may differ."""
    mine = {frozenset(own.items()) for own in id_types}
    everyone = list(chain(*group.gather_all(mine)))
    return dict(sorted(frozenset.intersection(*everyone))) if everyone else {}


def with_id_types(frame: pl.DataFrame, id_types: Mapping[str, str]) -> pl.DataFrame:
    """The frame with its Int64 or String id columns in the types that the input gave them."""
    given = (in_type(frame[role], name) for role, name in id_types.items() if role in frame.columns)
    return frame.with_columns(given)


def in_input_order(group: Group, batches: Iterable[Batch], columns: Sequence[str]) -> pl.DataFrame:
    """Collective. This rank's consecutive share of the rows, with those of `columns` that exist.

    The ids have the types in which they were given.
    """
    held = list(batches)
    frames = [(b.order, b.rows.select(n for n in columns if n in b.rows.columns)) for b in held]
    rows = in_key_order(group, frames, common_blank(group, [frame for _, frame in frames]))
    return with_id_types(rows, common_id_types(group, (batch.id_types for batch in held)))
