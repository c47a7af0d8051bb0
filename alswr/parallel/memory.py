"""How much memory a rank may use."""

import math
import os
import re
import resource

from alswr.errors import InputError
from alswr.parallel.cgroups import memory_limit
from alswr.parallel.group import Group

_UNITS = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


def memory_per_rank(group: Group) -> float:
    """Collective. The least of any rank's shares of its host and its control group, in bytes."""
    limit = memory_limit()
    on_host = group.gather_on_host(limit)
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    share = min(
        physical / len(on_host),
        limit.amount / on_host.count(limit),
        math.inf if address_space == resource.RLIM_INFINITY else address_space,
    )
    with group.agreed():
        if text := os.environ.get("ALSWR_MEMORY_PER_RANK"):
            if not (size := re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)B?", text.upper())):
                raise InputError(f"ALSWR_MEMORY_PER_RANK must be a size such as 8G, not {text!r}")
            share = float(size[1]) * _UNITS[size[2]]
    return min(group.gather_all(share))


def readable_bytes(count: float) -> str:
    unit = max((u for u in _UNITS if _UNITS[u] <= count), key=_UNITS.__getitem__, default="")
    return f"{count / _UNITS[unit]:,.1f} {unit}B"
