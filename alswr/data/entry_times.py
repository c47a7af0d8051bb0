"""When each entry of a matrix was made: exactly, and for whole seconds in half the room."""

from dataclasses import dataclass

import numpy as np

from alswr.data.batch import TICKS_PER_SECOND
from alswr.parallel.group import Group
from alswr.parallel.partition import spans

UNKNOWN = np.iinfo(np.int64).min
"""The time of an entry that came without one. It is earlier than any other."""
_UNITS = TICKS_PER_SECOND, TICKS_PER_SECOND // 1000, 1
_BLOCK_ENTRIES = 1 << 16


@dataclass(frozen=True)
class EntryTimes:
    """An entry's time is (zero + step) · unit ticks, and a step of 0 is unknown."""

    steps: np.ndarray
    """One for each of this rank's entries: uint32 if that holds them all, else int64."""
    zero: int
    unit: int

    @classmethod
    def of(cls, group: Group, ticks: np.ndarray) -> EntryTimes:
        """Collective. In the coarsest unit that loses nothing."""
        blocks = [slice(*span) for span in spans(len(ticks), _BLOCK_ENTRIES)]

        def measure(block: slice) -> list[tuple[int, int, int]]:
            known = ticks[block]
            known = known[known != UNKNOWN] if known.min() == UNKNOWN else known
            unit = next(unit for unit in _UNITS if (known // unit * unit == known).all())
            return [(int(known.min()), int(known.max()), unit)] if len(known) else []

        mine = [own for found in group.threads.map(measure, blocks) for own in found]
        measures = np.array([own for theirs in group.gather_all(mine) for own in theirs])
        first, _, unit = measures.min(axis=0).tolist() if len(measures) else (0, 0, 1)
        zero, last = first // unit - 1, int(measures[:, 1].max()) if len(measures) else 0
        steps = np.empty(len(ticks), np.uint32 if last // unit - zero < 1 << 32 else np.int64)

        def pack(block: slice) -> None:
            steps[block] = np.maximum(ticks[block] // unit, zero) - zero

        group.threads.map(pack, blocks)
        return cls(steps, zero, unit)

    def ticks(self, entries: slice) -> np.ndarray:
        steps = self.steps[entries].astype(np.int64)
        return np.where(steps, (steps + self.zero) * self.unit, UNKNOWN)

    def latest(self, group: Group) -> int:
        """Collective."""
        return (self.zero + max(group.gather_all(int(self.steps.max(initial=0))))) * self.unit
