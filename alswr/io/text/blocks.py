"""Cuts a text file into blocks of whole records, in rounds of one block for each rank.

Each rank reads a range of bytes, and hands the unfinished record at its end to the next block.
A stream that cannot be entered in the middle is read by the root and scattered.
"""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from alswr.errors import InputError
from alswr.io.file import File
from alswr.io.source import Location
from alswr.io.text.quotes import NEWLINE, last_record_ends, record_ends
from alswr.parallel.group import Group
from alswr.parallel.messages import send_bytes

BLOCK_BYTES = 12 << 20
LINE_LIMIT = 16 << 20
_HEAD_BYTES = 1 << 17


@dataclass(frozen=True)
class Block:
    text: bytes
    """Whole records in UTF-8, each ending in a line break. It may be empty."""
    line: int
    """The number of its first line in the file, from 1."""


@dataclass(frozen=True)
class Text:
    """A file of text, and how it becomes UTF-8 with line feeds."""

    file: File
    encoding: str | None = None
    """None for UTF-8 that needs no change."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.file.unpacked() as stream:
            yield stream if self.encoding is None else _Recoded(self, stream)  # type: ignore[misc]

    def head(self) -> bytes:
        """The first whole lines."""
        with self.open() as stream:
            head = more = stream.read(_HEAD_BYTES)
            while more and head.count(b"\n") < 3 and len(head) <= LINE_LIMIT:
                head += (more := stream.read(len(head)))
            if more and stream.read(1):
                return head[: head.rfind(b"\n") + 1] or head
        return head if head.endswith(b"\n") else head + b"\n"


class _Recoded:
    def __init__(self, text: Text, stream: Any) -> None:
        self.text = text
        self.decoded = io.TextIOWrapper(stream, text.encoding)
        self.pending = b""

    def read(self, size: int) -> bytes:
        try:
            self.pending += self.decoded.read(max(0, size - len(self.pending))).encode()
        except UnicodeError:
            name = self.text.file.name
            raise encoding_error(Location(name, name), self.text.encoding or "") from None
        taken, self.pending = self.pending[:size], self.pending[size:]
        return taken


def encoding_error(place: Location, encoding: str = "UTF-8") -> InputError:
    return place.error(
        f"this is not {encoding} text; name its encoding with --encoding, "
        "such as latin-1, cp1252 or utf-16"
    )


def decoded(block: Block, name: str) -> str:
    try:
        return block.text.decode()
    except UnicodeDecodeError as error:
        line = block.line + block.text.count(b"\n", 0, error.start)
        raise encoding_error(Location.of_line(name, line)) from None


def too_long(name: str, line: int) -> InputError:
    return Location.of_line(name, line).error(
        f"the record is longer than the limit of {LINE_LIMIT >> 20} MiB; "
        "is a quote left open, or is this not text?"
    )


def read_blocks(
    group: Group, text: Text, skip: int = 0, line: int = 1, quoting: bytes | None = None
) -> Iterator[Block]:
    """Collective. This rank's block of each round, from `skip` bytes in, which is at `line`.

    `quoting` is the separator, if quoted fields may hold line breaks.
    """
    name = text.file.name
    with group.agreed():
        streams = group.is_root and (text.encoding or text.file.private or text.file.compression())
    ranges = _scattered if group.broadcast(bool(streams)) else _sliced
    lines, records = _Carry(group), _Carry(group)
    for raw in ranges(group, text, skip):
        whole, too_large = lines.cut_lines(raw)
        if quoting and any(group.gather_all(b'"' in whole or bool(records.rest))):
            whole, also = records.cut_records(whole, quoting)
            too_large |= also
        count = int(np.count_nonzero(np.frombuffer(whole, np.uint8) == NEWLINE))
        states = group.gather_all((count, too_large))
        starts = np.cumsum([line, *(count for count, _ in states)]).tolist()
        for start, (_, refused) in zip(starts, states, strict=False):
            if refused:
                raise too_long(name, start)
        line = starts[-1]
        if starts[group.rank] == 1:
            whole = whole.removeprefix(codecs.BOM_UTF8)
        yield Block(whole, starts[group.rank])
    if rest := records.rest + lines.rest:
        rest = rest.removeprefix(codecs.BOM_UTF8) if line == 1 else rest
        yield Block(rest + b"\n" if group.is_root else b"", line)


class _Carry:
    """Moves what follows each block's last boundary to the start of the next block."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.rest = b""

    def cut(self, raw: bytes, last: int, first: Callable[[], int]) -> tuple[bytes, bool]:
        """Collective. The finished block, and whether its first record is past the limit.

        `last` and `first()` are the boundaries in `raw`, or 0 if it has none.
        """
        carried = b""
        for rank, (tail, ended) in enumerate(self.group.gather_all((raw[last:], last > 0))):
            if rank == self.group.rank:
                carried = self.rest
            self.rest = tail if ended else self.rest + tail
        room = LINE_LIMIT - len(carried)
        whole = b"".join([carried, memoryview(raw)[:last]]) if last else b""
        return whole, len(raw) > room and (first() or len(raw)) > room

    def cut_lines(self, raw: bytes) -> tuple[bytes, bool]:
        return self.cut(raw, raw.rfind(b"\n") + 1, lambda: raw.find(b"\n") + 1)

    def cut_records(self, lines: bytes, separator: bytes) -> tuple[bytes, bool]:
        """Collective. A block that starts within quotes is cut otherwise than one that does not."""
        lasts = last_record_ends(lines, separator)
        leaves = [last < len(lines) for last in lasts] if lines else [False, True]
        inside = bool(self.rest)
        for theirs in self.group.gather_all(leaves)[: self.group.rank]:
            inside = theirs[inside]
        return self.cut(
            lines, lasts[inside], lambda: record_ends(lines, separator, inside)[:1].sum()
        )


def _sliced(group: Group, text: Text, skip: int) -> Iterator[bytes]:
    size = text.file.size - skip
    rounds = -(-size // (BLOCK_BYTES * group.size))
    for block in range(group.rank, rounds * group.size, group.size):
        start, stop = (size * edge // (rounds * group.size) for edge in (block, block + 1))
        with group.agreed(), text.file.open() as stream:
            stream.seek(skip + start)
            raw = stream.read(stop - start)
            if len(raw) < stop - start:
                raise InputError(f"{text.file.name} shrank while it was read", file=text.file.name)
        yield raw


def _scattered(group: Group, text: Text, skip: int) -> Iterator[bytes]:
    stream = _streamed(text, skip)
    while True:
        mine = b""
        # One block at a time, so that the root's memory does not grow with the ranks.
        for rank in range(group.size):
            with group.agreed():
                raw = next(stream, b"") if group.is_root else b""
            if not group.broadcast(bool(raw)):
                if rank:
                    yield mine
                return
            mine += send_bytes(group, raw, 0, rank)
        yield mine


def _streamed(text: Text, skip: int) -> Iterator[bytes]:
    with text.open() as stream:
        stream.read(skip)
        while raw := stream.read(BLOCK_BYTES):
            yield raw
