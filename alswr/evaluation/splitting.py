"""Decides which rows are held out for a test, from hashes of the seed and the ids.

A verdict is about a (user, item) pair, so all of a pair's rows land on one side. The rows wait in a
spool. Memory holds one bounded group of them, and at most a number for each user or for each pair
that spans the cut in time.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby, islice

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND, Batch, common_id_types, with_id_types
from alswr.data.encoding import IdEncoder
from alswr.data.ids import as_integers
from alswr.errors import InputError
from alswr.evaluation.options import SplitOptions
from alswr.io.spool import Spool
from alswr.kernels.keys import hash_texts, mix_into
from alswr.parallel.frames import exchange_frames, gather_frame
from alswr.parallel.group import Group
from alswr.parallel.ordering import common_blank
from alswr.parallel.partition import offsets

GROUP_ROWS = 1 << 21
SAMPLE_ROWS = 1 << 20
# With a pile for every group, the number of temporary files would grow as the square of the rows.
PILES = 16
_LAST_KEY = 2**63 - 1
# The other 23 bits of an integer number the users of a group, which has about GROUP_ROWS rows.
_PAIR_BITS = 40
_PAIR_MASK = (1 << _PAIR_BITS) - 1

Verdict = Callable[[pl.DataFrame], pl.Series]
"""Which of a spooled frame's rows are held out."""


class Split:
    """The two sides of an input, each in the input's order. Creating it is collective."""

    def __init__(
        self, group: Group, batches: Iterable[Batch], options: SplitOptions, spool: Spool
    ) -> None:
        """The batches' `time` orders them, and their `typed_time` takes its place in the sides."""
        blanks, id_types, failure = [], [], None
        for batch in batches:
            rows = batch.rows
            if "time" in rows.columns:
                hidden = {"_time": "time"} if options.by == "time" else {}
                rows = rows.with_columns(time="typed_time", **hidden).drop("typed_time")
            blanks.append(rows.drop("_time", strict=False).clear())
            id_types.append(batch.id_types)
            try:
                if failure is None:
                    spool.add(batch.order, rows)
            except InputError as error:  # a full disk; the other ranks are still reading
                failure = error
        with group.agreed():
            if failure:
                raise failure
        self._blank = common_blank(group, blanks)
        self._as_given = partial(with_id_types, id_types=common_id_types(group, id_types))
        spool.sort_over_ranks(group)
        self._spool = spool
        decide = {"random": _at_random, "user": _by_user, "time": _by_time}[options.by]
        self._verdict = decide(group, spool, options)
        self._held_out = spool.enter_context(Spool())

    def train(self) -> Iterator[pl.DataFrame]:
        """This rank's frames. It sets the test rows aside, so it must run first."""
        yield self._as_given(self._blank)
        for key in self._spool.keys:
            frame = self._spool.get(key)
            held = self._verdict(frame)
            rows = frame.select(self._blank.columns).cast(self._blank.schema)
            self._held_out.add(key, rows.filter(held))
            yield self._as_given(rows.filter(~held))

    def test(self) -> Iterator[pl.DataFrame]:
        yield self._as_given(self._blank)
        yield from map(self._as_given, self._held_out.frames())

    def counts(self, group: Group) -> dict[str, int]:
        """Collective. Each side's rows, once `train` has run."""
        rows, test = group.sum(np.array([self._spool.rows, self._held_out.rows])).tolist()
        return {"train": rows - test, "test": test}


def _keys(group: Group, rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The hashes of each row's user and pair. Making them anew costs less than spooling them."""
    numbers = group.threads.map(_as_numbers, rows["user", "item"])
    mix_into(users := np.full(len(rows), seed, np.int64), numbers[0])
    mix_into(pairs := users.copy(), numbers[1])
    return pl.DataFrame({"user": users, "pair": pairs})


def _as_numbers(ids: pl.Series) -> np.ndarray:
    """An integer is itself, whether or not its batch holds it as text. Other text is hashed."""
    integers = as_integers(ids)
    if integers.has_nulls():
        text = np.frombuffer(ids.str.join("").cast(pl.Binary).item(), np.uint8)
        hashes = np.empty(len(ids), np.int64)
        hash_texts(text, offsets(ids.str.len_bytes().to_numpy()), hashes)
        integers = integers.fill_null(pl.Series(hashes))
    return integers.to_numpy(writable=True)


def _at_random(group: Group, spool: Spool, options: SplitOptions) -> Verdict:
    return lambda frame: _keys(group, frame, options.seed)["pair"] < int(options.fraction * 2**63)


def _by_user(group: Group, spool: Spool, options: SplitOptions) -> Verdict:
    """Each user's items with the smallest hashes: at least one, but never all."""
    groups = _grouped(group, spool, "user", lambda frame: _keys(group, frame, options.seed))
    found = [_first_kept(keys, options.fraction) for keys in groups]
    table = gather_frame(group, pl.concat(found) if found else None).sort("user")
    users, limits = table["user"].to_numpy(), table["limit"].to_numpy()

    def verdict(frame: pl.DataFrame) -> pl.Series:
        own, pairs = (column.to_numpy() for column in _keys(group, frame, options.seed))
        return pl.Series((pairs & _PAIR_MASK) < limits[users.searchsorted(own)])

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


def _by_time(group: Group, spool: Spool, options: SplitOptions) -> Verdict:
    """Every row from one moment on, and the earlier rows of the same pairs."""
    cut = _cut_in_time(group, spool, options)
    if abs(seconds := cut / TICKS_PER_SECOND) < 2e11:  # later than that, it is no date
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
        group.say(f"Holding out the rows from {moment.isoformat(' ')} on")

    def marked(frame: pl.DataFrame) -> pl.DataFrame:
        return _keys(group, frame, options.seed).select("pair", late=frame["_time"] >= cut)

    found = [
        keys.filter(late=False).join(keys.filter("late"), "pair", "semi").select("pair").unique()
        for keys in _grouped(group, spool, "pair", marked)
    ]
    spanning = gather_frame(group, pl.concat(found) if found else None).to_series()
    if not len(spanning):
        return lambda frame: frame["_time"] >= cut
    group.say(f"{len(spanning):,} pairs have earlier rows too, which go with them")
    ascending = spanning.sort().to_numpy()

    def verdict(frame: pl.DataFrame) -> pl.Series:
        pairs = _keys(group, frame, options.seed)["pair"].to_numpy()
        is_spanning = ascending.take(ascending.searchsorted(pairs), mode="clip") == pairs
        return (frame["_time"] >= cut) | pl.Series(is_spanning)

    return verdict


def _cut_in_time(group: Group, spool: Spool, options: SplitOptions) -> int:
    """Collective. The moment that comes nearest to the fraction, in a sample if rows are many."""
    limit = min(_LAST_KEY, _LAST_KEY * SAMPLE_ROWS // group.sum(spool.rows))
    samples = [np.zeros(0, np.int64)]
    for frame in spool.frames():
        keys = _keys(group, frame, options.seed)["pair"].to_numpy(writable=True)
        times = frame["_time"].to_numpy(writable=True)
        mix_into(keys, times)
        samples.append(times[keys <= limit])
    moments, counts = np.unique(group.allgatherv(np.concatenate(samples)), return_counts=True)
    if len(moments) < 2:
        raise InputError("--by time cannot part rows that have the same time; try --by user")
    earlier = np.cumsum(counts[:-1])
    return int(moments[1 + np.abs(earlier - (1 - options.fraction) * counts.sum()).argmin()])


def _grouped(
    group: Group, spool: Spool, key: str, keys_of: Callable[[pl.DataFrame], pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Collective. The `keys_of` all rows, in bounded frames that never part equal `key`s."""
    parts = -(-group.sum(spool.rows) // (group.size * GROUP_ROWS))
    owner, part = pl.col(key) % group.size, pl.col(key) // group.size % parts
    with Spool() as piles:
        for number, own in enumerate(spool.rounds(group)):
            frame = None if own is None else keys_of(spool.get(own))
            if group.size > 1:
                outgoing = {} if frame is None else _parted(frame, owner)
                received = exchange_frames(group, list(map(outgoing.get, range(group.size))))
                frame = pl.concat(received) if received else None
            with group.agreed():
                if frame is not None:
                    _deal(piles, number, frame, part)
        with group.agreed():
            yield from _sorted_out(piles, part, parts)


def _deal(piles: Spool, number: int, frame: pl.DataFrame, part: pl.Expr) -> None:
    for pile, rows in _parted(frame, part % PILES).items():
        piles.add((pile, number), rows)


def _sorted_out(piles: Spool, part: pl.Expr, parts: int) -> Iterator[pl.DataFrame]:
    """Each part's rows. A pile of several parts is dealt again."""
    for _, keys in groupby(piles.keys, lambda own: own[0]):
        frames = map(piles.get, keys)
        if parts <= PILES:
            yield pl.concat(frames)
            continue
        with Spool() as smaller:
            for number, first in enumerate(frames):
                _deal(smaller, number, pl.concat([first, *islice(frames, PILES)]), part // PILES)
            yield from _sorted_out(smaller, part // PILES, -(-parts // PILES))


def _parted(frame: pl.DataFrame, part: pl.Expr) -> dict[int, pl.DataFrame]:
    parts = frame.with_columns(part=part).partition_by("part", include_key=False, as_dict=True)
    return {place: rows for (place,), rows in parts.items()}
