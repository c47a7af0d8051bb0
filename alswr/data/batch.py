"""What a reader hands to the rest of alswr."""

from dataclasses import dataclass

import polars as pl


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
