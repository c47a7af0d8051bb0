"""The CPU and memory limits that containers and schedulers set through Linux control groups."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Limit(NamedTuple):
    amount: float = math.inf
    owner: int = 0  # the same for the processes of a host that share the amount


def cpu_limit(root: Path = Path("/")) -> Limit:
    """The tightest quota on this process, in cores."""
    limits = [Limit()]
    for folder in _folders("cpu", root):
        match _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(Limit(quota / period, folder.stat().st_ino))
    return min(limits)


def memory_limit(root: Path = Path("/")) -> Limit:
    """The tightest limit on this process, in bytes."""
    limits = [
        Limit(amount, folder.stat().st_ino)
        for folder in _folders("memory", root)
        for amount in _numbers(folder, "memory.max", "memory.limit_in_bytes")
    ]
    return min(limits, default=Limit())


def _folders(controller: str, root: Path) -> Iterator[Path]:
    """This process's group and those above it, in either version of the hierarchy."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / level


def _numbers(folder: Path, *names: str) -> list[int]:
    """The numbers in those files. No limit is spelt `max` or -1, so it gives none."""
    return [int(word) for name in names for word in _text(folder / name).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
