"""Decides which rows are held out, from their times and from hashes of the seed and the ids.

Memory holds one bounded group of rows, and a few numbers for each user, or for each held-out pair
that other actions follow.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from alswr.data.encoding import IdEncoder
from alswr.data.ids import as_integers
from alswr.evaluation.grouping import grouped
from alswr.io.spool import Spool
from alswr.kernels.keys import hash_texts, mix_into
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets

# The other 23 bits of an integer number the users of a group, which has about GROUP_ROWS rows.
_PAIR_BITS = 40
_PAIR_MASK = (1 << _PAIR_BITS) - 1
_TIME, _ROW = pl.col("time"), pl.col("row")

Verdict = Callable[[pl.DataFrame], np.ndarray]
"""Which of a frame's rows are held out."""


@dataclass(frozen=True)
class Log:
    """This rank's consecutive share of the input's rows. A column `_time` orders them."""

    group: Group
    spool: Spool
    first_row: int
    seed: int
    primary: str | None
    """None unless there are several actions."""

    def frames(self) -> Iterator[pl.DataFrame]:
        """With each row's place in the input as `_row`."""
        row = self.first_row
        for frame in self.spool.frames():
            yield frame.with_columns(_row=pl.int_range(row, row + len(frame)))
            row += len(frame)

    def keys(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The hashes of each row's user and pair, which cost less to make again than to spool."""
        numbers = self.group.threads.map(_as_numbers, rows["user", "item"])
        mix_into(users := np.full(len(rows), self.seed, np.int64), numbers[0])
        mix_into(pairs := users.copy(), numbers[1])
        return pl.DataFrame({"user": users, "pair": pairs})

    def events(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The keys, and the `time` and `row` that put them in order."""
        times = rows["_time" if "_time" in rows.columns else "_row"]
        return self.keys(rows).with_columns(time=times, row=rows["_row"])

    def primary_frames(self) -> Iterator[pl.DataFrame]:
        frames = self.frames()
        return frames if self.primary is None else (f.filter(action=self.primary) for f in frames)

    def table(
        self, key: str, frames: Iterator[pl.DataFrame], sum_up: Callable[..., pl.DataFrame]
    ) -> pl.DataFrame:
        """Collective. What `sum_up` makes of all rows with equal keys, whole and in their order."""
        found = [sum_up(rows) for rows in grouped(self.group, self.spool, key, frames)]
        return gather_frame(self.group, pl.concat(found) if found else None).sort(key)


def _as_numbers(ids: pl.Series) -> np.ndarray:
    """An integer is itself, whether or not its batch holds it as text. Other text is hashed."""
    integers = as_integers(ids)
    if integers.has_nulls():
        text = np.frombuffer(ids.str.join("").cast(pl.Binary).item(), np.uint8)
        hashes = np.empty(len(ids), np.int64)
        hash_texts(text, offsets(ids.str.len_bytes().to_numpy()), hashes)
        integers = integers.fill_null(pl.Series(hashes))
    return integers.to_numpy(writable=True)


def random_pairs(log: Log, fraction: float) -> Verdict:
    return lambda frame: log.keys(frame)["pair"].to_numpy() < int(fraction * 2**63)


def share_of_each_user(log: Log, fraction: float) -> Verdict:
    """Collective. Each user's items with the smallest hashes: at least one, but never all."""
    keyed = map(log.keys, log.primary_frames())
    table = log.table("user", keyed, lambda keys: _first_kept(keys, fraction))
    users, limits = table["user"].to_numpy(), table["limit"].to_numpy()

    def verdict(frame: pl.DataFrame) -> np.ndarray:
        own, pairs = (column.to_numpy() for column in log.keys(frame))
        return (pairs & _PAIR_MASK) < limits.take(users.searchsorted(own), mode="clip")

    return verdict


def _first_kept(keys: pl.DataFrame, fraction: float) -> pl.DataFrame:
    """Each user's smallest hash that stays in training, by one sort of plain integers."""
    codes = IdEncoder().encode(keys["user"]).astype(np.int64)
    users = np.empty(codes.max() + 1, np.int64)
    users[codes] = keys["user"].to_numpy()
    packed = np.sort(codes << _PAIR_BITS | keys["pair"].to_numpy() & _PAIR_MASK)
    packed = packed[np.append(True, packed[1:] != packed[:-1])]
    starts = packed.searchsorted(np.arange(len(users) + 1) << _PAIR_BITS)
    counts = np.diff(starts)
    held = np.minimum(np.maximum((counts * fraction + 0.5).astype(np.int64), 1), counts - 1)
    return pl.DataFrame({"user": users, "limit": packed[starts[:-1] + held] & _PAIR_MASK})


def only_primary(log: Log, chosen: Verdict) -> Verdict:
    """The chosen pairs' rows of the primary action."""
    return lambda frame: chosen(frame) & (frame["action"] == log.primary).to_numpy()


def primary_and_what_follows(log: Log, chosen: Verdict) -> Verdict:
    """Collective. The same, and the rows of those pairs that come later and so give them away."""

    def events(frame: pl.DataFrame) -> pl.DataFrame:
        rows = frame.filter(chosen(frame))
        return log.events(rows).with_columns(is_primary=rows["action"] == log.primary)

    def first_if_followed(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.sort("time", "row").with_row_index("place")
        firsts = rows.filter("is_primary").unique("pair", keep="first")
        others = rows.filter(is_primary=False).group_by("pair").agg(last=pl.max("place"))
        followed = firsts.join(others, "pair").filter(pl.col("last") > pl.col("place"))
        return followed.select("pair", "time", "row")

    later = _from_marks_on(log, log.table("pair", map(events, log.frames()), first_if_followed))
    primary = only_primary(log, chosen)
    return lambda frame: primary(frame) | later(frame)


def last_of_each_user(log: Log) -> Verdict:
    """Collective. The latest primary event of each user who has another, and all that follows."""

    def latest(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(row=pl.when(_TIME.max().over("user") == _TIME).then(_ROW))
        return rows.group_by("user").agg(_TIME.max(), _ROW.max(), pl.sum("events"))

    ends = (latest(log.events(rows).with_columns(events=1)) for rows in log.primary_frames())
    marks = log.table("user", ends, lambda rows: latest(rows).filter(pl.col("events") > 1))
    return _from_marks_on(log, marks.drop("events"))


def _from_marks_on(log: Log, marks: pl.DataFrame) -> Verdict:
    """`marks` has an ascending key, a time and a row. It takes that key's rows from there on."""
    if marks.is_empty():
        return lambda frame: np.zeros(len(frame), bool)
    keys, times, rows = (column.to_numpy() for column in marks)

    def verdict(frame: pl.DataFrame) -> np.ndarray:
        key, time, row = (own.to_numpy() for own in log.events(frame)[marks.columns])
        at = keys.searchsorted(key).clip(max=len(keys) - 1)
        mark = times[at]
        return (keys[at] == key) & ((time > mark) | (time == mark) & (row >= rows[at]))

    return verdict
