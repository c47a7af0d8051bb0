"""How many cores a rank may use."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from alswr.parallel.cgroups import Limit, cpu_limit


class Allowance(NamedTuple):
    """The cores that a process may run on, and the quota of CPU time that it draws from."""

    cores: frozenset[int]
    quota: Limit

    @classmethod
    def here(cls) -> Allowance:
        return cls(allowed_cores(), cpu_limit())

    def threads(self, on_host: Sequence[Allowance]) -> int:
        """This rank's share, given the allowances of the host's ranks, its own included."""
        by_affinity = share_of_cores(self.cores, [other.cores for other in on_host])
        by_quota = self.quota.amount / sum(other.quota == self.quota for other in on_host)
        return max(1, int(min(by_affinity, by_quota)))


def allowed_cores(process: int = 0) -> frozenset[int]:
    with suppress(AttributeError, OSError):
        return frozenset(os.sched_getaffinity(process))
    return frozenset(range(os.cpu_count() or 1))


def share_of_cores(mine: frozenset[int], on_host: Sequence[frozenset[int]]) -> int:
    """Each core is split among the host's ranks that may run on it, this one included."""
    claims = Counter(core for cores in on_host for core in cores)
    return max(1, int(sum(1 / claims[core] for core in mine) + 1e-9))
