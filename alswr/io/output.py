"""The one writer of tables: to a file, a folder of parts, a database or standard output."""

import gzip
import os
import sys
import typing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import Protocol

import polars as pl

from alswr.errors import AlswrError, InputError, import_extra
from alswr.inputs import Place
from alswr.io import encoders, folders
from alswr.io.files import check_table_output, replacing
from alswr.io.listing import is_stream
from alswr.io.options import OUT_FILE, REPLACEABLE, OutFormat, WriteOptions
from alswr.io.places import is_database, shown
from alswr.needs import meet
from alswr.parallel.group import Group

Frames = Iterable[pl.DataFrame]

_ENDINGS = {f".{name}": name for name in typing.get_args(OutFormat)}
_ENDINGS |= {".ndjson": "jsonl", ".pq": "parquet"}


class Output(Protocol):
    def write(self, frames: Frames) -> None:
        """Collective. Write all ranks' rows in rank order, whole or not at all.

        Each rank gives at least one frame, which may be empty. `frames` must not communicate.
        """


def open_output(
    group: Group, out: Place | None, options: WriteOptions, inputs: Iterable[object] = ()
) -> Output:
    """Collective. Check the output before the work, and refuse one that is among the `inputs`.

    With a database URL among them, the ReadOptions that name its table must be there too.
    """
    if is_database(out):
        import_extra("sqlalchemy", "sql")
        from alswr.io.sql.writing import TableWriter

        meet(options, REPLACEABLE)
        with group.agreed():
            writer = TableWriter(str(out), options, inputs) if group.is_root else None
        return _as_frames(group, writer.save if writer else lambda frames: None)
    if options.out_table is not None:
        raise InputError("--out-table needs a database URL as the output")
    meet(options, OUT_FILE)
    if out is None or out == "-":
        if options.out_format == "parquet":
            raise InputError("Parquet needs a file; give one with -o")
        if options.out_format is None and group.broadcast(sys.stdout.isatty()):
            from alswr.io.terminal import show_table

            return _as_frames(group, show_table)
        return _as_text(group, None, options.out_format or "csv")
    name = PurePosixPath(os.fspath(out).lower())
    zipped = name.suffix == ".gz"
    ending = (name.with_suffix("") if zipped else name).suffix
    format = options.out_format or _ENDINGS.get(ending)
    with group.agreed():
        is_folder = group.is_root and names_folder(out)
        if group.is_root and not is_folder:
            if (format is None and not is_stream(out)) or (zipped and format == "parquet"):
                raise InputError(
                    f"cannot tell the format of {shown(out)}: end it in .csv, .tsv, .parquet or "
                    ".jsonl, or in / for a folder, or give --out-format",
                    file=shown(out),
                )
            check_table_output(out, inputs)
    if group.broadcast(is_folder):
        meet(options, REPLACEABLE)
        folders.check_folder(group, out, inputs, replace=options.replace)
        return _Parts(group, out, format or "csv")
    if format == "parquet":
        return _as_frames(group, partial(_save_parquet, out))
    return _as_text(group, out, format or "csv")


def names_folder(out: Place) -> bool:
    """Whether an output gets part files: it has no ending, ends in /, or is a folder already."""
    is_bare = not PurePosixPath(out).suffix or os.fspath(out).endswith("/")
    return not is_stream(out) and (is_bare or folders.is_folder(out))


@dataclass(frozen=True)
class _Parts:
    group: Group
    folder: Place
    format: str

    def write(self, frames: Frames) -> None:
        with folders.publishing(self.group, self.folder) as staging:
            part = f"{staging}/part-{self.group.rank:05}.{self.format}"
            if self.format == "parquet":
                _save_parquet(part, frames)
            else:
                _save_text(part, self.format, frames, ())


@dataclass(frozen=True)
class _Joined:
    """The root saves its own frames, and then the messages that the other ranks packed."""

    group: Group
    pack: Callable[[Frames], Iterable[bytes]]
    save: Callable[[Frames, Iterable[bytes]], None]

    def write(self, frames: Frames) -> None:
        group, relay = self.group, encoders.Relay(self.group)
        failure: AlswrError | None = None

        def from_others() -> Iterator[bytes]:
            with group.agreed():
                if not group.is_root:
                    relay.keep(self.pack(frames))
                elif failure:
                    raise failure
            yield from relay.deliver()

        others = from_others()
        try:
            if group.is_root:
                self.save(frames, others)
        except AlswrError as error:
            failure = error
        # Wherever the root stopped, it goes through the rest of the exchange with the others.
        try:
            deque(others, maxlen=0)
        except AlswrError as error:
            failure = error
        with group.agreed():
            if failure:
                raise failure


def _as_frames(group: Group, save: Callable[[Frames], None]) -> Output:
    def save_all(own: Frames, others: Iterable[bytes]) -> None:
        save(chain(own, map(pl.read_ipc_stream, others)))

    return _Joined(group, partial(encoders.as_arrow, is_packed=group.host_count() > 1), save_all)


def _as_text(group: Group, out: Place | None, format: str) -> Output:
    pack = partial(encoders.as_text, format=format, header=False)
    return _Joined(group, pack, partial(_save_text, out, format))


def _save_parquet(out: Place, frames: Frames) -> None:
    with replacing(out) as path:
        encoders.write_parquet(frames, path)


def _save_text(out: Place | None, format: str, own: Frames, others: Iterable[bytes]) -> None:
    texts = chain(encoders.as_text(own, format, header=True), others)
    if out is None:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(texts)
        sys.stdout.buffer.flush()
        return
    with replacing(out) as path, path.open("wb") as file:
        if os.fspath(out).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                packed.writelines(texts)
        else:
            encoders.write_text(own, format, True, file)
            file.writelines(others)
