"""Which ranks and threads work on a call."""

import re
from dataclasses import dataclass
from typing import Any

from alswr.errors import InputError
from alswr.needs import Need, only_for

NEW_RANKS = Need("threads to start: a model keeps those that it was made or loaded with")


@dataclass(frozen=True, kw_only=True)
class RankOptions:
    comm: Any = None
    """An mpi4py communicator, whose ranks all make this call. A model keeps its own."""

    threads: int | None = only_for(NEW_RANKS)
    """Threads for each rank. By default the ranks of a host share its cores."""


@dataclass(frozen=True, kw_only=True)
class LinkOptions:
    link: str | None = None
    """Plan for this speed into each rank, such as 1Gbit or 500MB, a second. By default that between
    the running ranks is measured, and one process assumes 10Gbit."""

    def __post_init__(self) -> None:
        if self.link is not None and not self.link_bytes_per_second:
            raise InputError(f"--link must be a speed such as 10Gbit or 500MB, not {self.link!r}")

    @property
    def link_bytes_per_second(self) -> float | None:
        speed = re.fullmatch(r"(\d+\.?\d*) ?([kKmMgGtT])((?i:bit)|B)(/s)?", str(self.link))
        if speed is None:
            return None
        scale = 1000 ** (1 + "KMGT".index(speed[2].upper()))
        return float(speed[1]) * scale / (1 if speed[3] == "B" else 8)
