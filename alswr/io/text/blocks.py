"""Cuts a text file into blocks of whole records, in rounds of one block for each rank.

Each rank reads a range of bytes, and hands the unfinished record at its end to the next block.
A stream that cannot be entered in the middle is read by the root and dealt out.
"""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from alswr.errors import InputError
from alswr.io.listing import File
from alswr.io.text.quotes import NEWLINE, record_ends
from alswr.parallel.group import Group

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
            raise encoding_error(self.text.file.name, self.text.encoding or "") from None
        taken, self.pending = self.pending[:size], self.pending[size:]
        return taken


def encoding_error(place: str, encoding: str = "UTF-8") -> InputError:
    return InputError(
        f"{place}: this is not {encoding} text; name its encoding with --encoding, "
        "such as latin-1, cp1252 or utf-16"
    )


def decoded(block: Block, name: str) -> str:
    try:
        return block.text.decode()
    except UnicodeDecodeError as error:
        line = block.line + block.text.count(b"\n", 0, error.start)
        raise encoding_error(f"{name}, line {line}") from None


def too_long(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: the record is longer than the limit of {LINE_LIMIT >> 20} MiB; "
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
    ranges = _dealt if group.broadcast(bool(streams)) else _sliced
    lines, records = _Carry(group), _Carry(group)
    for raw in ranges(group, text, skip):
        whole, too_large = lines.cut(raw, raw.find(b"\n") + 1, raw.rfind(b"\n") + 1)
        if quoting and any(group.gather_all(b'"' in whole or bool(records.rest))):
            whole, also = records.cut(whole, *_record_bounds(group, whole, quoting, records))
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

    def cut(self, raw: bytes, first: int, last: int) -> tuple[bytes, bool]:
        """Collective. The finished block, and whether its first record is past the limit.

        `first` and `last` are the boundaries in `raw`, or 0 if it has none.
        """
        carried = b""
        for rank, (tail, ended) in enumerate(self.group.gather_all((raw[last:], last > 0))):
            if rank == self.group.rank:
                carried = self.rest
            self.rest = tail if ended else self.rest + tail
        whole = b"".join([carried, memoryview(raw)[:last]]) if last else b""
        return whole, len(carried) + (first or len(raw)) > LINE_LIMIT


def _record_bounds(group: Group, lines: bytes, separator: bytes, carry: _Carry) -> tuple[int, int]:
    """Collective. Where the first and the last record end, once the earlier blocks are known."""
    # Most blocks start outside quotes, so the other state is scanned only if it may be needed.
    ends = [record_ends(lines, separator)]
    leaves = [_ends_inside(lines, ends[0], False)]
    if any(group.gather_all(leaves[0])) or carry.rest:
        ends.append(record_ends(lines, separator, inside=True))
        leaves.append(_ends_inside(lines, ends[1], True))
    inside = bool(carry.rest)
    for theirs in group.gather_all(leaves)[: group.rank]:
        inside = theirs[inside]
    return (int(ends[inside][0]), int(ends[inside][-1])) if len(ends[inside]) else (0, 0)


def _ends_inside(lines: bytes, ends: np.ndarray, inside: bool) -> bool:
    return len(lines) not in ends[-1:] if lines else inside


def _sliced(group: Group, text: Text, skip: int) -> Iterator[bytes]:
    size = text.file.size - skip
    rounds = -(-size // (BLOCK_BYTES * group.size))
    for block in range(group.rank, rounds * group.size, group.size):
        start, stop = (size * edge // (rounds * group.size) for edge in (block, block + 1))
        with group.agreed(), text.file.open() as stream:
            stream.seek(skip + start)
            raw = stream.read(stop - start)
            if len(raw) < stop - start:
                raise InputError(f"{text.file.name} shrank while it was read")
        yield raw


def _dealt(group: Group, text: Text, skip: int) -> Iterator[bytes]:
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


def send_bytes(group: Group, message: bytes, sender: int, receiver: int) -> bytes:
    """Collective. The sender's message on the receiver, and nothing on the other ranks."""
    if sender == receiver:
        return message if group.rank == receiver else b""
    counts = np.zeros(group.size, np.int64)
    counts[receiver] = len(message) if group.rank == sender else 0
    sent = np.frombuffer(message, np.uint8)[: counts[receiver]]
    return group.alltoallv(sent, counts, group.alltoall(counts)).tobytes()
