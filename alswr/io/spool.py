"""Frames that a rank must go through more than once, and that may not fit in its memory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from alswr.io.places import explained
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group
from alswr.parallel.ordering import key_owners

HELD_BYTES = 1 << 26


class Spool(ExitStack):
    """Frames under keys that sort. Past a bound they wait in temporary files, until it closes."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = 0
        self._frames: dict[tuple[int, ...], pl.DataFrame | Path] = {}
        self._types: dict[tuple[int, ...], pl.Schema] = {}
        self._held = 0.0
        self._folder: str | None = None

    @property
    def keys(self) -> list[tuple[int, ...]]:
        return sorted(self._frames)

    def add(self, key: tuple[int, ...], frame: pl.DataFrame) -> None:
        self.rows += len(frame)
        self._held += frame.estimated_size()
        self._frames[key] = frame
        if self._held > HELD_BYTES:
            with explained("write to", tempfile.gettempdir()):
                if self._folder is None:
                    self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="alswr-"))
                self._frames[key] = path = Path(self._folder, "-".join(map(str, key)))
                self._types[key], frame = frame.schema, pl.DataFrame(map(_narrowed, frame))
                frame.write_ipc(path, compat_level=pl.CompatLevel.oldest())

    def get(self, key: tuple[int, ...]) -> pl.DataFrame:
        if isinstance(kept := self._frames[key], Path):
            return pl.scan_ipc(kept, glob=False).cast(self._types[key]).collect()
        return kept

    def frames(self) -> Iterator[pl.DataFrame]:
        return map(self.get, self.keys)

    def rounds(self, group: Group) -> list[tuple[int, ...] | None]:
        """Collective. The keys, then None until the list is as long as every other rank's."""
        return [*self.keys, *[None] * (max(group.gather_all(len(self.keys))) - len(self.keys))]

    def sort_over_ranks(self, group: Group) -> None:
        """Collective. Move frames until the keys, which must all differ, ascend with the ranks."""
        if (owners := key_owners(group, self.keys)) is None:
            return
        for key in self.rounds(group):
            outgoing: list[pl.DataFrame | None] = [None] * group.size
            if key is not None and owners[key] != group.rank:
                outgoing[owners[key]] = self._take(key)
            arriving = group.gather_all(key)
            del arriving[group.rank]
            arriving = [k for k in arriving if k is not None and owners[k] == group.rank]
            received = exchange_frames(group, outgoing)
            with group.agreed():
                for theirs, frame in zip(arriving, received, strict=True):
                    self.add(theirs or (), frame)

    def _take(self, key: tuple[int, ...]) -> pl.DataFrame:
        frame = self.get(key)
        self.rows -= len(frame)
        if isinstance(kept := self._frames.pop(key), Path):
            kept.unlink()
        return frame


def _narrowed(column: pl.Series) -> pl.Series:
    """In half the bytes if that loses nothing, as the disk is what a spool waits for."""
    if column.dtype not in (pl.Int64, pl.Float64):
        return column
    narrow = column.cast(pl.Int32 if column.dtype == pl.Int64 else pl.Float32, strict=False)
    return narrow if narrow.cast(column.dtype).equals(column) else column
