"""Which ranks and threads work on a call."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class RankOptions:
    comm: Any = None
    """An mpi4py communicator, whose ranks all make this call. A model keeps its own."""

    threads: int | None = None
    """Threads for each rank. By default the ranks of a host share its cores."""
