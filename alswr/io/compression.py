"""Compressed streams, told by their first bytes."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from compression import zstd
from typing import IO, Any

Unpacker = Callable[[IO[bytes]], Any]


def unpacker(name: str, start: bytes) -> Unpacker | None:
    """What opens a file that begins with these ten bytes, if it is compressed."""
    # Most of zlib's marks could also begin a text, so they need the file's ending too.
    if start.startswith(b"x" if name.endswith((".deflate", ".zz")) else b"x\x9c"):
        return lambda stream: io.BufferedReader(_Inflated(stream))
    return next((found for mark, found in _MARKS.items() if re.match(mark, start)), None)


_MARKS: dict[bytes, Unpacker] = {
    rb"\x1f\x8b": gzip.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,  # pzstd's first frame is skippable
    rb"\xfd7zXZ\x00": lzma.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,  # a block, or the end of an empty stream
}


class _Inflated(io.RawIOBase):
    """Hadoop's default codec: zlib streams, one after another. Python has no file class for it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.state = stream, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            state = self.state
            packed = state.unused_data if state.eof else state.unconsumed_tail
            packed = packed or self.stream.read(1 << 16)
            if state.eof:
                if not packed:
                    return 0
                self.state = zlib.decompressobj()
            if data := self.state.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed and not self.state.eof:
                raise EOFError("it ends in the middle of its data")
