"""What a reader hands to the rest of alswr."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import polars as pl

from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group


@dataclass(frozen=True)
class Batch:
    """A bounded run of checked input rows, without nulls.

    `user` and `item` are Int64 or trimmed String, and may differ in type from batch to batch: 7
    and "7" are one id. `value` (finite Float32), `time` (Int64 milliseconds since the epoch) and
    `action` (String) are in every batch of an input or in none.
    """

    rows: pl.DataFrame
    order: tuple[int, ...]
    """Sorting all ranks' batches by this puts the rows in the input's order."""
    id_types: Mapping[str, str] = field(default_factory=dict)
    """For `user` and `item`, the name of the Polars type in which a typed input gave them."""


def in_input_order(group: Group, batches: Iterable[Batch], columns: Sequence[str]) -> pl.DataFrame:
    """Collective. This rank's consecutive share of the rows, with those of `columns` that exist."""
    held = sorted(batches, key=lambda batch: batch.order)
    frames = [b.rows.select(name for name in columns if name in b.rows.columns) for b in held]
    # An id column is text everywhere if it is text anywhere.
    empties = list(chain(*group.gather_all([frame.clear() for frame in frames])))
    nothing = pl.concat(empties, how="vertical_relaxed")
    frames = [frame.cast(nothing.schema) for frame in frames]
    orders = list(chain(*group.gather_all([batch.order for batch in held])))
    if orders == sorted(orders):
        return pl.concat([nothing, *frames])
    places = {order: place for place, order in enumerate(sorted(orders))}
    outgoing = [[nothing.with_columns(place=0)] for _ in range(group.size)]
    for batch, frame in zip(held, frames, strict=True):
        place = places[batch.order]
        outgoing[place * group.size // len(orders)].append(frame.with_columns(place=place))
    received = pl.concat(exchange_frames(group, [pl.concat(parts) for parts in outgoing]))
    return received.sort("place", maintain_order=True).drop("place")
