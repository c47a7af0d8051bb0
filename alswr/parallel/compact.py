"""Sends entries between hosts in fewer bytes, without changing a bit.

Ids mostly lie close to the one before, and values are mostly all alike or half stars.
"""

import numpy as np

from alswr.kernels import deltas
from alswr.parallel.group import Group
from alswr.parallel.transfers import as_bytes

_AS_IS, _ALIKE, _STEPS, _STEPS_OF_HALVES = range(4)
_HEADER_BYTES = 16
_LEAST_COUNT = 64


def alltoallv_compact(
    group: Group, array: np.ndarray, send_counts: np.ndarray, receive_counts: np.ndarray
) -> np.ndarray:
    """Collective. `Group.alltoallv` for a flat array."""
    if array.dtype not in (np.int32, np.float32) or group.host_count() == 1:
        return group.alltoallv(array, send_counts, receive_counts)
    out, nothing = np.empty(int(np.sum(receive_counts)), array.dtype), np.zeros(0, np.uint8)
    sources = np.split(array, np.cumsum(send_counts))[: group.size]
    targets = np.split(out, np.cumsum(receive_counts))[: group.size]
    targets[group.rank][:], sources[group.rank] = sources[group.rank], array[:0]
    outgoing = group.threads.map(lambda part: packed(part) if len(part) else nothing, sources)
    incoming = [
        np.empty(size, np.uint8) for size in group.alltoall(np.array([*map(len, outgoing)]))
    ]
    group.swap(outgoing, incoming)
    arrived = [pair for pair in zip(incoming, targets, strict=True) if len(pair[0])]
    group.threads.map(lambda pair: unpack(*pair), arrived)
    return out


def packed(array: np.ndarray) -> np.ndarray:
    """The bytes of a message for some int32 or float32 numbers."""
    numbers, kind = array.view(np.int32), _STEPS
    if numbers.min() == numbers.max():
        return _message((_ALIKE, 0), numbers[:1])
    if len(array) < _LEAST_COUNT:
        return _message((_AS_IS, 0), array)
    if array.dtype == np.float32:
        with np.errstate(invalid="ignore", over="ignore"):
            doubled, kind = (array * np.float32(2)).astype(np.int32), _STEPS_OF_HALVES
        if not np.array_equal(_halved(doubled).view(np.int32), numbers):
            return _message((_AS_IS, 0), array)
        numbers = doubled
    wide = np.empty(len(array) // 4, np.int32)
    for dtype in np.int8, np.int16:
        steps = np.empty(len(array), dtype)
        if (count := deltas.encode(numbers, steps, np.iinfo(dtype).max, wide)) >= 0:
            return _message((kind, steps.itemsize), wide[:count], steps)
    return _message((_AS_IS, 0), array)


def unpack(message: np.ndarray, out: np.ndarray) -> None:
    (kind, step_bytes), body = message[:_HEADER_BYTES].view(np.int64), message[_HEADER_BYTES:]
    numbers = out.view(np.int32)
    if kind in (_AS_IS, _ALIKE):
        numbers[:] = body.view(np.int32)
        return
    wide, steps = np.split(body, [len(body) - step_bytes * len(out)])
    steps = steps.view(f"i{step_bytes}")
    deltas.decode(steps, np.iinfo(steps.dtype).max, wide.view(np.int32), numbers)
    if kind == _STEPS_OF_HALVES:
        out[:] = _halved(numbers)


def _halved(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.float32) * np.float32(0.5)


def _message(header: tuple[int, int], *parts: np.ndarray) -> np.ndarray:
    return np.concatenate([as_bytes(part) for part in (np.array(header, np.int64), *parts)])
