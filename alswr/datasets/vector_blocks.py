"""Embeddings in blocks that can be read again, for sources that do not fit in memory."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from alswr.datasets.labeled_rows import id_column
from alswr.datasets.options import TableOptions
from alswr.datasets.vectors import as_floats, opened_array, vector_column
from alswr.io.formats.base import Request
from alswr.io.opening import open_source
from alswr.io.options import ReadOptions
from alswr.io.source import Piece
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans

_BLOCK_FLOATS = 1 << 24

Block = tuple[int, pl.Series, np.ndarray]


@dataclass(frozen=True)
class VectorBlocks:
    """The blocks are the same on any ranks. Iterating gives this rank's: number, ids and rows."""

    share: Partition
    width: int
    no_ids: pl.Series
    read: Callable[[], Iterator[Block]]

    def __iter__(self) -> Iterator[Block]:
        return self.read()


@contextmanager
def array_blocks(group: Group, source: Any, least_rows: int) -> Iterator[VectorBlocks]:
    """Collective. Of an array or a .npy file, whose rows are named by their numbers."""
    with ExitStack() as stack:
        with group.agreed():
            whole = stack.enter_context(opened_array(source))
            array = whole()
        cuts = list(spans(len(array), max(least_rows, _BLOCK_FLOATS // array.shape[1])))
        share = group.share(len(cuts))

        def read() -> Iterator[Block]:
            for number in range(share.start, share.stop):
                rows = as_floats(whole()[slice(*cuts[number])])
                yield number, pl.Series(np.arange(*cuts[number])), rows

        yield VectorBlocks(share, array.shape[1], pl.Series(dtype=pl.Int64), read)


def table_blocks(
    group: Group, data: Any, reading: ReadOptions, layout: TableOptions
) -> VectorBlocks:
    """Collective. Of files with a column of lists. Ids are kept as they are, in their order."""
    given = tuple(name for name in (layout.id_col, layout.vector_col) if isinstance(name, str))
    with group.agreed():
        # Opened as if alone, the source is cut in the same places on any ranks.
        source = open_source(Group(None, 1), data, Request(reading, given))
        source.check_has_rows()
        name = vector_column(source.sample, layout)
        key = id_column(source.sample, layout, [name])
        wanted = dict.fromkeys(filter(None, (key, name)), pl.String)

        def pieces(start: int = 0, stop: int | None = None) -> Iterator[Piece]:
            return islice(filter(None, source.pieces(wanted)), start, stop)

        share = group.share(sum(1 for _ in pieces()))
        counted = pieces(share.start, share.stop) if key is None and group.size > 1 else ()
        height = sum(len(piece.load().frame) for piece in counted)
    group.say(f"Reading {source.name} ({source.description}): id = {key or 'the row number'}")
    first_row = group.partition(height).start
    width = int(source.sample[name].cast(pl.List(pl.Float32)).list.len().max() or 1)  # type: ignore[arg-type]
    id_type = (
        pl.Int64 if key is None else source.sample[key].dtype if source.is_typed else pl.String
    )

    def read() -> Iterator[Block]:
        done = first_row
        for number, piece in enumerate(pieces(share.start, share.stop), share.start):
            if not len((rows := piece.load()).frame):
                continue
            column = rows.frame[name]
            if column.dtype != pl.Array(pl.Float32, width) or column.has_nulls():
                column = column.cast(pl.List(pl.Float32))
                ragged = column.list.len().ne_missing(width)
                rows.refuse(ragged, lambda _: f"the vector does not have {width} numbers")
                column = column.list.to_array(width)
            ids = pl.Series(np.arange(done, done := done + len(column)))
            if key is not None:
                rows.refuse(rows.frame[key].is_null(), lambda _: f"column {key} has no id")
                ids = rows.frame[key].cast(id_type)
            yield number, ids, column.to_numpy().reshape(-1, width)

    return VectorBlocks(share, width, pl.Series(dtype=id_type), read)
