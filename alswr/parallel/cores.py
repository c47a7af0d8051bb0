"""How many cores a rank may use."""

import os
from collections import Counter
from collections.abc import Sequence


def allowed_cores() -> frozenset[int]:
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


def share_of_cores(mine: frozenset[int], on_host: Sequence[frozenset[int]]) -> int:
    """Each core is split among the host's ranks that may run on it, this one included."""
    claims = Counter(core for cores in on_host for core in cores)
    return max(1, int(sum(1 / claims[core] for core in mine) + 1e-9))
