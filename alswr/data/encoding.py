"""Replaces ids by small codes as they are read, so that each rank stores an id only once."""

import numpy as np
import polars as pl

from alswr.data.ids import Ids, number_ids
from alswr.kernels import grouping
from alswr.parallel.group import Group


class IdEncoder:
    """Codes are local to the rank until `finish` turns them, in place, into global numbers."""

    def __init__(self) -> None:
        self._integers = _IntegerTable()
        self._texts = pl.Categories.random()
        self._text_holder: pl.Series | None = None  # Polars forgets categories that nothing uses
        self._integer_codes: list[np.ndarray] = []
        self._text_codes: list[np.ndarray] = []

    def encode(self, ids: pl.Series) -> np.ndarray:
        if ids.dtype == pl.Int64:
            self._integer_codes.append(self._integers.encode(ids))
            return self._integer_codes[-1]
        coded = ids.cast(pl.Categorical(self._texts))
        self._text_holder = coded.clear()
        self._text_codes.append(coded.to_physical().to_numpy().astype(np.int32))
        return self._text_codes[-1]

    def finish(self, group: Group) -> Ids:
        """Collective. Build the dictionary, and turn every code given so far into its number."""
        integers = pl.Series("id", self._integers.known[: self._integers.count])
        ids = integers
        if self._text_codes:
            ids = pl.concat([integers.cast(pl.String), self._texts.to_series().rename("id")])
        coded = [(codes, 0) for codes in self._integer_codes]
        coded += [(codes, len(integers)) for codes in self._text_codes]
        self._integer_codes, self._text_codes = [], []
        entries = np.zeros(len(ids), np.int64)
        if group.size > 1:
            for codes, first in coded:
                grouping.tally(codes, 0, entries[first:])
        dictionary, numbers = number_ids(group, ids, entries)
        group.threads.map(lambda part: grouping.renumber(part[0], numbers[part[1] :]), coded)
        return dictionary


class _IntegerTable:
    """A hash table that codes integers in order of arrival, and grows as it fills."""

    def __init__(self) -> None:
        self.count = 0
        self._allocate(bits=16)

    def encode(self, ids: pl.Series) -> np.ndarray:
        codes = np.empty(len(ids), np.int32)
        done = 0
        for chunk in ids.get_chunks():
            self._encode(chunk.to_numpy(), codes[done:])
            done += len(chunk)
        return codes

    def _encode(self, ids: np.ndarray, codes: np.ndarray) -> None:
        ids = ids.view()
        ids.flags.writeable = False  # one array type, so one compilation
        while len(ids):
            done, self.count = grouping.encode(
                ids, codes, self._slots, 64 - self._bits, self.known, self.count
            )
            ids, codes = ids[done:], codes[done:]
            if len(ids):
                known = self.known
                self._allocate(self._bits + 1)
                self._encode(known, np.empty(len(known), np.int32))

    def _allocate(self, bits: int) -> None:
        self._bits = bits
        self._slots = np.full(1 << bits, -1, np.int32)
        self.known = np.empty(len(self._slots) * 3 // 8, np.int64)
        self.count = 0
