"""Brings rows with equal keys together, on any ranks and in bounded memory."""

from collections.abc import Iterator
from itertools import groupby, islice

import polars as pl

from alswr.io.spool import Spool
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group

GROUP_ROWS = 1 << 21
# With a pile for every group, the number of temporary files would grow as the square of the rows.
PILES = 16


def grouped(
    group: Group, spool: Spool, key: str, frames: Iterator[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Collective. The rows of `frames`, in bounded frames that never part equal `key`s.

    There is one of the `frames` for each of the spool's, and it is no longer than that.
    """
    parts = -(-group.sum(spool.rows) // (group.size * GROUP_ROWS))
    owner, part = pl.col(key) % group.size, pl.col(key) // group.size % parts
    with Spool() as piles:
        for number, _ in enumerate(spool.rounds(group)):
            frame = next(frames, None)
            if group.size > 1:
                outgoing = {} if frame is None else _parted(frame, owner)
                received = exchange_frames(group, list(map(outgoing.get, range(group.size))))
                frame = pl.concat(received) if received else None
            with group.agreed():
                if frame is not None:
                    _scatter(piles, number, frame, part)
        with group.agreed():
            yield from _sorted_out(piles, part, parts)


def _scatter(piles: Spool, number: int, frame: pl.DataFrame, part: pl.Expr) -> None:
    for pile, rows in _parted(frame, part % PILES).items():
        piles.add((pile, number), rows)


def _sorted_out(piles: Spool, part: pl.Expr, parts: int) -> Iterator[pl.DataFrame]:
    """Each part's rows. A pile of several parts is scattered again."""
    for _, keys in groupby(piles.keys, lambda own: own[0]):
        frames = map(piles.get, keys)
        if parts <= PILES:
            yield pl.concat(frames)
            continue
        with Spool() as smaller:
            for number, first in enumerate(frames):
                _scatter(smaller, number, pl.concat([first, *islice(frames, PILES)]), part // PILES)
            yield from _sorted_out(smaller, part // PILES, -(-parts // PILES))


def _parted(frame: pl.DataFrame, part: pl.Expr) -> dict[int, pl.DataFrame]:
    parts = frame.with_columns(part=part).partition_by("part", include_key=False, as_dict=True)
    return {place: rows for (place,), rows in parts.items()}
