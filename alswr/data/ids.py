"""The dictionary between ids as typed and dense numbers.

Ids are numbered in sorted order, which is what makes results independent of the layout: by number
if all of them are plainly written integers, else by text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from alswr.data.routing import fetch_rows, split_frame
from alswr.errors import InputError
from alswr.parallel.frames import exchange_frames, gather_frame
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

MAX_IDS = 2**31 - 1
PLAIN_INTEGER = r"(?:0|-?[1-9][0-9]*)"
ZERO_DECIMALS = r"(?:\.0+|,0)"
"""What pandas or a spreadsheet puts after an integer id that it has taken for a float."""
_TEXT_TYPES = ("String", "Categorical")
_SAMPLES_PER_RANK = 256
# Solving a row costs about as much as this many more entries in it.
_ROW_WORK = 24


@dataclass(frozen=True)
class Ids:
    """Each rank holds the ids of the rows that it owns, as an ascending Int64 or String series."""

    group: Group
    local: pl.Series
    partition: Partition
    given_type: str | None = None
    """The name of the Polars type in which a typed input gave the ids."""

    @classmethod
    def from_shards(cls, group: Group, local: pl.Series) -> Ids:
        """Collective. For ids that already ascend across the ranks."""
        return cls(group, local.rename("id"), group.partition(len(local)))

    @property
    def total(self) -> int:
        return self.partition.total

    def numbers(self, ids: pl.Series) -> np.ndarray:
        """Collective. Each id's number, or -1 if it is unknown. 10 and "10" are the same id."""
        ids = comparable(ids, self.local)
        if self.group.size == 1:
            return positions(self.local, ids)
        firsts = gather_frame(self.group, self.local.head(1).to_frame()).to_series()
        holders = np.flatnonzero(self.partition.counts)
        owners = holders[np.maximum(firsts.search_sorted(ids, "right").to_numpy(), 1) - 1]
        order = np.argsort(owners, kind="stable")
        sending = np.bincount(owners, minlength=self.group.size)
        asked = exchange_frames(self.group, split_frame(ids.gather(order).to_frame("id"), sending))
        found = positions(self.local, pl.concat(asked).to_series())
        found[found >= 0] += self.partition.start
        numbers = np.empty(len(ids), np.int32)
        numbers[order] = self.group.alltoallv(found, np.array([len(f) for f in asked]), sending)
        return numbers

    def names(self, numbers: np.ndarray) -> pl.Series:
        """Collective. The ids with these numbers."""
        return fetch_rows(self.group, self.partition, self.local, numbers)

    def as_given(self, ids: pl.Series) -> pl.Series:
        """Ids for a result, in the input's type, so that they join back to it.

        Integers beyond Int64 stay text, as databases and search engines could not hold them.
        """
        is_parsed = ids.dtype == pl.String and self.given_type not in (None, *_TEXT_TYPES)
        if is_parsed and as_integers(ids).null_count() > ids.null_count():
            return ids
        return in_type(ids, self.given_type)

    def gathered(self) -> pl.Series:
        """Collective. All the ids, on every rank."""
        return gather_frame(self.group, self.local.to_frame()).to_series()


def in_type(ids: pl.Series, name: str | None) -> pl.Series:
    """The ids in the Polars type of that name, unless one of them cannot be."""
    if name is None or ids.dtype == (dtype := getattr(pl, name)):
        return ids
    if name in _TEXT_TYPES:  # by way of text, as Polars takes integers for codes of categories
        return ids.cast(pl.String).cast(dtype)
    if ids.dtype.is_integer():
        narrowed = ids.cast(dtype, strict=False)
        return ids if narrowed.null_count() > ids.null_count() else narrowed
    text = ids.cast(pl.String)  # which is how integers beyond Int64 are held
    parsed = text.cast(dtype, strict=False)
    return parsed if parsed.cast(pl.String).eq_missing(text).all() else ids


def common_type(names: Sequence[str | None]) -> str | None:
    """The type for the ids of several inputs: the first one's, if that is sure to hold them all."""
    return names[0] if names and (names[0] in _TEXT_TYPES or len(set(names)) == 1) else None


def as_integers(ids: pl.Series) -> pl.Series:
    """Int64, with null for an id that is not a plainly written integer, such as 007."""
    if ids.dtype.is_integer():
        return ids if ids.dtype == pl.Int64 else ids.cast(pl.Int64, strict=False)
    text = ids.cast(pl.String)
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() == len(integers):
        return integers
    # 007, +7 and -0 parse, but they sort before "1", so only those need printing to compare.
    odd = ((text < "1") & (text != "0")).arg_true()
    wrong = odd.filter(integers.gather(odd).cast(pl.String) != text.gather(odd))
    return integers.scatter(wrong, None) if len(wrong) else integers


def asked_integers(ids: pl.Series) -> pl.Series:
    """The same for ids to look up among integers, where 7.0 is 7, as it was for the reader."""
    return as_integers(ids if ids.dtype.is_integer() else without_decimals(ids))


def without_decimals(ids: pl.Series) -> pl.Series:
    """Text in which 7.0 has become 7."""
    text = ids.cast(pl.String)
    if not text.str.contains("[.,]").any():
        return text
    return text.str.replace(f"^({PLAIN_INTEGER}){ZERO_DECIMALS}$", "$1")


def comparable(ids: pl.Series, known: pl.Series) -> pl.Series:
    """The ids in the type of the `known` ones, and null for those that cannot be integers."""
    return asked_integers(ids) if known.dtype == pl.Int64 else ids.cast(pl.String)


def positions(ascending: pl.Series, ids: pl.Series) -> np.ndarray:
    """Where each id stands in a sorted series of the same type, or -1."""
    if ascending.is_empty() or ids.is_empty():
        return np.full(len(ids), -1, np.int32)
    if ascending.dtype == pl.Int64 and not ids.has_nulls():  # a tenth of Polars' cost per call
        known, wanted = ascending.to_numpy(), ids.to_numpy()
        places = np.minimum(known.searchsorted(wanted), len(known) - 1)
        return np.where(known[places] == wanted, places, -1).astype(np.int32)
    places = np.minimum(ascending.search_sorted(ids, "left").to_numpy(), len(ascending) - 1)
    found = ascending.gather(places).eq_missing(ids).to_numpy()
    return np.where(found, places.astype(np.int32), np.int32(-1))


def number_ids(group: Group, ids: pl.Series, entries: np.ndarray) -> tuple[Ids, np.ndarray]:
    """Collective. Build the dictionary of all ranks' ids, by a sample sort; ids may repeat.

    `entries` counts each id's entries, by which the blocks are balanced. Returns the dictionary
    and the number of each given id.
    """
    integers = as_integers(ids)
    ids = ids.cast(pl.String) if group.sum(integers.null_count()) else integers
    if group.size == 1:
        distinct, numbers = _distinct(ids)
        return Ids.from_shards(group, distinct), numbers

    order = ids.arg_sort().to_numpy()
    ascending = pl.DataFrame({"id": ids.gather(order), "entries": entries[order]})
    sending = _split_by_samples(group, ascending["id"])
    parts = exchange_frames(group, split_frame(ascending, sending))
    received = pl.concat(parts)
    distinct, places = _distinct(received["id"])
    held = group.partition(len(distinct))
    if held.total > MAX_IDS:
        raise InputError(f"{held.total:,} different ids are more than the limit of {MAX_IDS:,}")
    numbers = np.empty(len(ids), np.int32)
    receiving = np.array([len(part) for part in parts])
    numbers[order] = group.alltoallv(places + np.int32(held.start), receiving, sending)

    work = np.bincount(places, received["entries"].to_numpy(), len(distinct)) + _ROW_WORK
    partition = _balanced(group, work)
    moved = split_frame(distinct.to_frame("id"), partition.overlap(held.start, held.stop))
    local = pl.concat(exchange_frames(group, moved), rechunk=True).to_series()
    return Ids(group, local, partition), numbers


def _distinct(ids: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The different ids in order, and each given id's place among them."""
    order = ids.arg_sort()
    ascending = ids.gather(order)
    is_new = ascending.ne_missing(ascending.shift(1))
    places = np.empty(len(ids), np.int32)
    places[order.to_numpy()] = np.cumsum(is_new.to_numpy(), dtype=np.int32) - 1
    return ascending.filter(is_new).rechunk(), places


def _split_by_samples(group: Group, ascending: pl.Series) -> np.ndarray:
    """How many of these ids each rank should merge, so that all get about as many."""
    step = max(1, group.sum(len(ascending)) // (group.size * _SAMPLES_PER_RANK))
    samples = gather_frame(group, ascending.gather_every(step).to_frame()).to_series().sort()
    if ascending.is_empty():
        return np.zeros(group.size, np.int64)
    splitters = samples.gather(np.arange(1, group.size) * len(samples) // group.size)
    return np.diff([0, *ascending.search_sorted(splitters, "left"), len(ascending)])


def _balanced(group: Group, work: np.ndarray) -> Partition:
    """Blocks of equal work, from the work of the consecutive rows that each rank now holds."""
    totals = group.gather_all(work.sum())
    middles = sum(totals[: group.rank]) + np.cumsum(work) - work / 2
    marks = sum(totals) * np.arange(group.size + 1) / group.size
    return Partition(group.sum(np.searchsorted(middles, marks)), group.rank)
