"""Frames as the bytes of a file. Each rank encodes its own, and the root joins them."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import polars as pl

from alswr.io.places import explained
from alswr.io.spreadsheets import guarded
from alswr.parallel.group import Group
from alswr.parallel.messages import send_bytes

_SEPARATORS = {"csv": ",", "tsv": "\t"}
_SLICE_ROWS = 1 << 19
_HELD_BYTES = 1 << 28
_MESSAGE_BYTES = 1 << 24


def write_text(frames: Iterable[pl.DataFrame], format: str, header: bool, file: IO[bytes]) -> None:
    """CSV, TSV or JSON Lines."""
    for number, frame in enumerate(frames):
        if format == "jsonl":
            frame.write_ndjson(file)
        else:
            settings: Any = {
                "include_header": header and not number,
                "separator": _SEPARATORS[format],
            }
            guarded(flattened(frame)).write_csv(file, **settings)


def as_text(frames: Iterable[pl.DataFrame], format: str, header: bool) -> Iterator[bytes]:
    """The same, in bounded runs of bytes."""
    for frame in frames:
        for part in frame.iter_slices(_SLICE_ROWS) if frame.height else [frame]:
            write_text([part], format, header, buffer := io.BytesIO())
            yield buffer.getvalue()
            header = False


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists joined by | and structs as JSON, for outputs whose cells cannot nest."""
    kinds = pl.selectors
    return frame.with_columns(
        (kinds.list() | kinds.array()).cast(pl.List(pl.String)).list.join("|"),
        kinds.struct().struct.json_encode(),
        kinds.categorical().cast(pl.String),
    )


def write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to Parquet, so frames that outgrow a bound wait on disk."""
    with ExitStack() as stack:
        waiting: list[pl.LazyFrame] = []
        held = 0.0
        for frame in frames:
            if held > _HELD_BYTES:
                spill = stack.enter_context(
                    tempfile.NamedTemporaryFile(dir=path.parent, prefix=".")
                )
                frame.write_ipc(spill.name)
                waiting.append(pl.scan_ipc(spill.name, glob=False))
            else:
                held += frame.estimated_size()
                waiting.append(frame.lazy())
        try:
            pl.concat(waiting, how="vertical_relaxed").sink_parquet(path)
        except pl.exceptions.ComputeError as error:
            _, is_system, reason = str(error).partition("underlying IO error: ")
            raise OSError(reason) if is_system else error from None


def as_arrow(frames: Iterable[pl.DataFrame], *, is_packed: bool) -> Iterator[bytes]:
    packing: Any = "lz4" if is_packed else "uncompressed"
    level = pl.CompatLevel.oldest()
    for frame in frames:
        for part in frame.iter_slices(_SLICE_ROWS):
            yield part.write_ipc_stream(None, compression=packing, compat_level=level).getvalue()


class Relay:
    """Brings the other ranks' output to the root in rank order, with no shared disk.

    The ranks work at the same time, so each keeps its messages in a temporary file until its turn.
    """

    def __init__(self, group: Group) -> None:
        self.group = group
        self.sizes: list[int] = []
        self.spool: IO[bytes] = tempfile.SpooledTemporaryFile(_MESSAGE_BYTES)  # noqa: SIM115

    def keep(self, messages: Iterable[bytes]) -> None:
        for message in messages:
            with explained("write to", tempfile.gettempdir()):
                self.sizes.append(self.spool.write(message))

    def deliver(self) -> Iterator[bytes]:
        """Collective. Every message on the root, and an empty one in its place elsewhere."""
        with self.spool:
            self.spool.seek(0)
            for rank, sizes in enumerate(self.group.gather_all(self.sizes)):
                for size in sizes:
                    message = self.spool.read(size) if rank == self.group.rank else b""
                    yield send_bytes(self.group, message, rank, 0)
