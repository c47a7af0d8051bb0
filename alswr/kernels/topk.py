"""The one bounded top-K: higher scores first, and ties to the smaller id.

A (float32 score, int32 id) pair is packed into one int64 key, and a smaller key is a better entry.
The order is total, so blocks, threads and ranks may offer and merge in any order. A list is a row
of keys kept as a heap with its worst entry first, and wholly sorted if its length is middling.
In a kernel:

    heap = at(heaps, row * top)
    if score >= floor(heap):  # optional: a cheap test that can be made before exact scoring
        offer(heap, top, score, candidate)
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alswr.kernels.compiling import routine
from alswr.kernels.vector import Pointer, Value, loop, unrolled

EMPTY = 0x7F800000_FFFFFFFF
"""The key of a free place: score -inf and id -1, worse than any entry."""
# Lists of a few vectors of keys are quicker to keep sorted than as heaps.
_KEYS = 8
_LONGEST_SORTED = 128


def _ordered(bits: Any) -> Any:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


_ordered_in_kernel = routine(_ordered)


@routine
def floor(heap: Any) -> Any:
    """The score that a candidate must at least equal: -inf while the list has room."""
    return -np.int32(_ordered_in_kernel(heap[0] >> 32)).view(np.float32)


@routine
def offer(heap: Any, top: int, score: Any, candidate: Any) -> None:
    """Keep the candidate if it beats the worst entry. It must be new, and its score not NaN."""
    # Subtracting from zero gives both zeros one key.
    bits = np.int64(np.float32(np.float32(0) - np.float32(score)).view(np.int32))
    key = _ordered_in_kernel(bits) << 32 | np.int64(candidate)
    if key >= heap[0]:
        return
    if _KEYS < top <= _LONGEST_SORTED:
        _insert_sorted(heap, top, key)
        return
    place, child = 0, 1
    while child < top:
        child += heap[min(child + 1, top - 1)] > heap[child]
        if heap[child] <= key:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = key


@unrolled
def _insert_sorted(keys: Pointer, top: Value, key: Value) -> None:
    """Into descending keys, dropping the first. It has none of a heap's unpredictable branches."""

    def smaller(others: Value) -> Value:
        return (others < key).choose(others, key)

    def shifted(place: Value) -> Value:
        kept, following = smaller(keys.load(place, _KEYS)), keys.load(place + 1, _KEYS)
        return (kept > following).choose(kept, following)

    last = top - (_KEYS + 1)
    tail, best = shifted(last), smaller(keys[top - 1])
    for place in loop(0, last, _KEYS):
        keys.store(place, shifted(place))
    keys.store(last, tail)
    keys[top - 1] = best


def unpacked(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids and the scores of these keys."""
    return keys.astype(np.int32), 0 - _ordered((keys >> 32).astype(np.int32)).view(np.float32)


class RankedEntries(NamedTuple):
    """Lists in long form: row by row, best first, without free places."""

    rows: np.ndarray
    ranks: np.ndarray
    """From 1."""
    ids: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Lists:
    """The best entries so far of each row. Lists may be short."""

    heaps: np.ndarray
    """int64, rows × top. Whole rows may be sliced, gathered and sent between ranks."""

    @classmethod
    def empty(cls, rows: int, top: int) -> Lists:
        """Cap `top` at the number of candidates first. Every list has at least one place."""
        return cls(np.full((rows, max(top, 1)), EMPTY, np.int64))

    @classmethod
    def of(cls, ids: np.ndarray, scores: np.ndarray) -> Lists:
        """The inverse of `best_first`, for entries in any order."""
        bits = _ordered((0 - scores).view(np.int32)).astype(np.int64)
        return cls(np.sort(np.where(ids < 0, EMPTY, bits << 32 | ids))[:, ::-1].copy())

    def __len__(self) -> int:
        return len(self.heaps)

    @property
    def top(self) -> int:
        return self.heaps.shape[1]

    def merged(self, other: Lists) -> Lists:
        """The best of both, row by row. No id may be in both lists of a row."""
        best = np.sort(np.hstack([self.heaps, other.heaps]))[:, : self.top]
        return Lists(best[:, ::-1].copy())

    def renumbered(self, first_id: int) -> Lists:
        """With `first_id` added to every id."""
        return Lists(np.where(self.heaps == EMPTY, EMPTY, self.heaps + first_id))

    def best_first(self) -> tuple[np.ndarray, np.ndarray]:
        """Ids (int32) and scores (float32), rows × top. Free places come last, as -1 and -inf."""
        return unpacked(np.sort(self.heaps))

    def entries(self) -> RankedEntries:
        ids, scores = self.best_first()
        taken = ids >= 0
        rows, places = np.nonzero(taken)
        return RankedEntries(rows, (places + 1).astype(np.int32), ids[taken], scores[taken])
