"""Reading and writing as the commands do, for tests."""

import polars as pl

from alswr.io.options import ReadOptions, WriteOptions
from alswr.io.output import open_output
from alswr.io.ratings import read_ratings
from alswr.parallel.group import Group

ALONE = Group(None, 2)


def rows_of(data, group=ALONE, **options):
    """Collective. All ranks' rows in the input's order, as tuples with ids as text."""
    mine = [
        (batch.order, batch.rows.with_columns(pl.col("user", "item").cast(pl.String)).rows())
        for batch in read_ratings(group, data, ReadOptions(**options))
    ]
    batches = sorted(batch for theirs in group.gather_all(mine) for batch in theirs)
    return [row for _, rows in batches for row in rows]


def save(out, *frames, group=ALONE, inputs=(), **options):
    open_output(group, out, WriteOptions(**options), inputs).write(frames)
