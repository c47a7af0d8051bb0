"""Puts frames that the ranks read in any order back in the order of their keys."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets

Key = tuple[int, ...]

_PLACE = "\0"  # no input has a column of this name


def key_owners(group: Group, keys: Sequence[Key]) -> dict[Key, int] | None:
    """Collective. A rank for every key, so that they ascend with the ranks. None if they do now."""
    everyone = list(chain(*group.gather_all(sorted(keys))))
    ascending = sorted(everyone)
    if everyone == ascending:
        return None
    return {key: place * group.size // len(everyone) for place, key in enumerate(ascending)}


def common_blank(group: Group, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Collective. No rows, in types that hold all ranks' frames: text if one is text anywhere."""
    blanks = list(chain(*group.gather_all([frame.clear() for frame in frames])))
    return pl.concat(blanks, how="vertical_relaxed") if blanks else pl.DataFrame()


def in_key_order(
    group: Group,
    frames: Sequence[tuple[Key, pl.DataFrame]],
    blank: pl.DataFrame,
    *,
    evenly: bool = False,
) -> pl.DataFrame:
    """Collective. This rank's consecutive share of all ranks' rows, in the types of `blank`.

    Frames move whole, and only if they are out of order, unless the rows are to be shared `evenly`.
    """
    frames = sorted(frames, key=lambda pair: pair[0])

    def joined(parts: Sequence[pl.DataFrame], empty: pl.DataFrame = blank) -> pl.DataFrame:
        return pl.concat([empty, *parts], how="vertical_relaxed")

    owners = key_owners(group, [key for key, _ in frames])
    if group.size == 1 or (owners is None and not evenly):
        return joined([frame for _, frame in frames])
    heights = sorted(chain(*group.gather_all([(key, len(frame)) for key, frame in frames])))
    edges = offsets([height for _, height in heights])
    starts = {key: int(start) for (key, _), start in zip(heights, edges, strict=False)}
    share = group.share(int(edges[-1]))
    outgoing: list[list[pl.DataFrame]] = [[] for _ in range(group.size)]
    for key, frame in frames:
        placed = frame.with_columns(pl.lit(starts[key], pl.Int64).alias(_PLACE))
        if owners and not evenly:
            outgoing[owners[key]].append(placed)
            continue
        cuts = offsets(share.overlap(starts[key], starts[key] + len(frame)))
        for receiver in np.flatnonzero(np.diff(cuts)):
            outgoing[receiver].append(placed[cuts[receiver] : cuts[receiver + 1]])
    empty = blank.with_columns(pl.Series(_PLACE, [], pl.Int64))
    received = exchange_frames(group, [joined(parts, empty) for parts in outgoing])
    return joined(received, empty).sort(_PLACE, maintain_order=True).drop(_PLACE)
