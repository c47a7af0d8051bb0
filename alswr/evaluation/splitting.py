"""Parts an input into rows to train on and rows to test on. Meanwhile they wait in a spool."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from alswr.data.batch import Batch, common_id_types, with_id_types
from alswr.datasets.primary import primary_among
from alswr.errors import InputError
from alswr.evaluation import verdicts
from alswr.evaluation.cut import from_one_moment_on, moment_of
from alswr.evaluation.options import SplitOptions
from alswr.io.spool import Spool
from alswr.parallel.group import Group
from alswr.parallel.ordering import common_blank
from alswr.parallel.threads import mapped_ahead

_SHOWN_ACTIONS = 100


class Split:
    """The two sides of an input, each in the input's order. Creating it is collective."""

    def __init__(
        self, group: Group, batches: Iterable[Batch], options: SplitOptions, spool: Spool
    ) -> None:
        """The batches' `time` orders them, and their `typed_time` takes its place in the sides."""
        cut = None if options.at is None else moment_of(options.at)
        blanks, id_types, failure = [], [], None
        actions: set[str] = set()
        for batch in batches:
            rows = batch.rows
            if "action" in rows.columns:
                actions.update(_some_actions(rows["action"], options, len(actions)))
            if "time" in rows.columns:
                is_needed = options.way in ("time", "last") or "action" in rows.columns
                hidden = {"_time": "time"} if is_needed else {}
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
        primary = _primary(group, actions.union(*group.gather_all(actions)), options)
        spool.sort_over_ranks(group)
        first_row = group.partition(spool.rows).start
        self._log = verdicts.Log(group, spool, first_row, options.seed, primary)
        self._verdict = _verdict(self._log, options, cut, has_times="time" in self._blank.columns)
        self._held_out = spool.enter_context(Spool())
        self._followers = 0

    def train(self) -> Iterator[pl.DataFrame]:
        """This rank's frames. It sets the test rows aside, so it must run first."""
        yield self._as_given(self._blank)
        ahead = int(self._log.group.threads.count > 1)  # while the last frame is being written
        parted = mapped_ahead(self._parted, self._log.frames(), ahead)
        for number, (train, test) in enumerate(parted):
            self._held_out.add((number,), test)
            if self._log.primary is not None:
                self._followers += int((test["action"] != self._log.primary).sum())
            yield self._as_given(train)

    def _parted(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        held = pl.Series(self._verdict(frame))
        rows = frame.select(self._blank.columns).cast(self._blank.schema)
        return rows.filter(~held), rows.filter(held)

    def test(self) -> Iterator[pl.DataFrame]:
        yield self._as_given(self._blank)
        yield from map(self._as_given, self._held_out.frames())

    def counts(self, group: Group) -> tuple[int, int, int]:
        """Collective. Once `train` has run: each side's rows, and the test's of other actions."""
        mine = np.array([self._log.spool.rows, self._held_out.rows, self._followers])
        rows, test, followers = group.sum(mine).tolist()
        return rows - test, test, followers


def _some_actions(column: pl.Series, options: SplitOptions, known: int) -> list[str]:
    """A wrong --action-col must not fill the memory with names."""
    names = column.unique()
    given = names.filter(names == str(options.primary)).to_list()
    return given + names.head(_SHOWN_ACTIONS * (known <= _SHOWN_ACTIONS)).to_list()


def _primary(group: Group, actions: set[str], options: SplitOptions) -> str | None:
    """None if all rows are treated alike."""
    if not actions and options.primary is not None:
        raise InputError("--primary names an action, and the rows have none; give --action-col")
    if not actions or (options.way == "time" and options.primary is None):
        return None
    primary = primary_among(group, actions, options.primary)
    return primary if len(actions) > 1 and options.way != "time" else None


def _verdict(
    log: verdicts.Log, options: SplitOptions, cut: int | None, *, has_times: bool
) -> verdicts.Verdict:
    if options.way == "time":
        return from_one_moment_on(log, cut, options.fraction)
    if options.way == "last":
        if not has_times:
            log.group.say("There are no times, so the order of the rows tells what came last")
        return verdicts.last_of_each_user(log)
    choose = verdicts.share_of_each_user if options.way == "user" else verdicts.random_pairs
    chosen = choose(log, options.fraction)
    if log.primary is None:
        return chosen
    return (verdicts.primary_and_what_follows if has_times else verdicts.only_primary)(log, chosen)
