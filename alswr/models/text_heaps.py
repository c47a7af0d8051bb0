"""HDF5 keeps texts in heaps, and loops for ever in one that is partly zeroed."""

from typing import IO, Any

import numpy as np

_SIGNATURE = b"GCOL\x01\0\0\0"
_LARGEST_BYTES = 1 << 28


class CheckedStream:
    """A file for h5py, which fails to give it such a heap."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream: Any = stream
        self.read, self.seek, self.tell = stream.read, stream.seek, stream.tell

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), self._stream.readinto(buffer)
        header = bytes(memoryview(buffer)[:16])
        if header.startswith(_SIGNATURE):
            self.seek(start)
            heap = self.read(min(int.from_bytes(header[8:], "little"), _LARGEST_BYTES))
            self.seek(start + count)
            if _has_gap(np.frombuffer(heap, "<i8", len(heap) // 8)):
                raise OSError("some of its texts have been zeroed")
        return count


def _has_gap(words: np.ndarray) -> bool:
    """Only a heap's free end has long runs of zeros. It starts with a 0 and its own size."""
    zeros = np.flatnonzero(words[:-1] == 0)
    free = zeros[words[zeros + 1] == 8 * (len(words) - zeros)]
    used = words[: free[0] if len(free) else None] != 0
    return not (used[:-2] | used[1:-1] | used[2:]).all()
