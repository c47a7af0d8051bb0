"""Measures how fast ranks exchange, with all of them sending and receiving at once."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from alswr.parallel.group import Group

_MOST_BYTES = 1 << 25
_ENOUGH_SECONDS = 0.03


class Link(NamedTuple):
    bytes_per_second: float
    """Into each rank."""
    latency_seconds: float = 50e-6
    joins_hosts: bool = True
    """If not, the ranks' own cores copy the bytes, and so nothing overlaps with computing."""


SHARED_MEMORY = Link(4e9, 2e-6, joins_hosts=False)


def measure_link(group: Group) -> Link:
    """Collective. It takes a few tenths of a second at most. There must be several ranks."""
    block = np.ones(_MOST_BYTES // (group.size - 1), np.uint8)
    arrived = np.ones((group.size, len(block)), np.uint8)

    def seconds(call: Callable[[], object]) -> float:
        group.barrier()
        started = time.perf_counter()
        call()
        return max(group.gather_all(time.perf_counter() - started))

    def exchange(size: int) -> float:
        return seconds(lambda: group.swap([block[:size]] * group.size, list(arrived[:, :size])))

    size = max(1, len(block) >> 7)
    exchange(size)  # the first call makes the connections
    while exchange(size) < _ENOUGH_SECONDS and 2 * size <= len(block):
        size *= 2
    # Several in a row, as a link that has been idle may let a burst through.
    bulk = sorted(exchange(size) for _ in range(3))[1]
    latency = min(seconds(group.barrier) for _ in range(20))
    return Link(size * (group.size - 1) / bulk, latency, group.host_count() > 1)
