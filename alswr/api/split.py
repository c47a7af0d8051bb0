from dataclasses import dataclass

import polars as pl

from alswr.api.arguments import OnData
from alswr.api.load import group_of
from alswr.api.outputs import row_count
from alswr.calls import Call, function_of
from alswr.errors import InputError
from alswr.evaluation.options import SplitOptions
from alswr.evaluation.splitting import Split
from alswr.inputs import Place
from alswr.io.atomic_outputs import Outputs
from alswr.io.options import ReadOptions, WriteOptions
from alswr.io.spool import Spool
from alswr.io.verbatim import read_verbatim
from alswr.parallel.group import Group
from alswr.parallel.options import RankOptions
from alswr.progress import task


@dataclass(frozen=True, eq=False, repr=False)
class HoldOut(Call, SplitOptions, ReadOptions, WriteOptions, RankOptions, OnData):
    train: Place | None = None
    """The file or folder for the rows to train on."""
    test: Place | None = None
    """The file or folder for the held-out rows."""


@function_of(HoldOut)
def split(call: HoldOut) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Hold out some rows. The result is this rank's rows to train on, and those to test on.

    With `train` and `test` they are written in bounded memory, and each frame holds only the
    number of `rows`. If rows without a user were skipped, the first also has that of `guests`.
    """
    if (call.train is None) != (call.test is None):
        raise InputError("give both train and test, or neither to get two frames")
    group, outputs = group_of(call), None
    if call.train is not None and call.test is not None:
        outputs = Outputs(group, [call.train, call.test], call.part(WriteOptions), [call.data])
    with Spool() as spool:
        with task("Splitting"):
            options, reading = call.part(SplitOptions), call.part(ReadOptions)
            batches = read_verbatim(group, call.data, reading, needs_time=options.way == "time")
            sides = Split(group, batches, options, spool)
        if outputs is None:
            with group.agreed():
                frames = pl.concat(sides.train()), pl.concat(sides.test())
            _announce(group, sides)
            return frames
        with task("Writing"):
            outputs.write(sides.train(), sides.test())
        train, test = _announce(group, sides)
        return train.with_columns(guests=batches.guests) if batches.guests else train, test


def _announce(group: Group, sides: Split) -> tuple[pl.DataFrame, pl.DataFrame]:
    train, test, followers = sides.counts(group)
    group.say(f"{train:,} rows to train on and {test:,} to test")
    if followers:
        group.say(
            f"{followers:,} of the test rows are other actions that came after a held-out event. "
            "They would give it away in training, and evaluate does not count them as hits"
        )
    if not (train and test):
        group.say("One side is empty: try another --fraction, --by or --seed")
    return row_count(train), row_count(test)
