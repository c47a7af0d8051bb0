"""Where a job's time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from alswr.parallel.group import Group


class Phases:
    """Times named phases from barrier to barrier. Its methods are collective."""

    def __init__(self, group: Group) -> None:
        self._group = group
        self._totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(4))

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        before = self._counters()
        yield
        self._group.barrier()
        self._totals[name] += self._counters() - before

    def report(self) -> dict[str, Any]:
        """Each phase's seconds, and how each rank spent the solving phase."""
        seconds, wait, exchange, received = self._totals["solving"].tolist()
        mine = {"compute": seconds - wait - exchange, "exchange": exchange, "wait": wait}
        whole = {name: float(totals[0]) for name, totals in self._totals.items()}
        return {
            "phase_seconds": self._group.broadcast(whole),
            "rank_seconds": self._group.gather_all(mine),
            "solving_bytes": self._group.sum(int(received)),
        }

    def _counters(self) -> np.ndarray:
        group = self._group
        now = time.perf_counter()
        return np.array([now, group.wait_seconds, group.exchange_seconds, group.bytes_received])
