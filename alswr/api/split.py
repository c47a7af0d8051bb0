from typing import Any

import polars as pl

from alswr.errors import InputError
from alswr.evaluation.options import SplitOptions
from alswr.evaluation.splitting import Split
from alswr.io.atomic_outputs import Outputs
from alswr.io.options import ReadOptions, WriteOptions
from alswr.io.spool import Spool
from alswr.io.verbatim import read_verbatim
from alswr.parallel.group import Group
from alswr.parallel.world import join
from alswr.progress import task
from alswr.settings import from_keywords


def split(
    data: Any,
    train: Any = None,
    test: Any = None,
    *,
    comm: Any = None,
    threads: int | None = None,
    **options: Any,
) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Hold out some rows: written to `train` and `test` in bounded memory, or else returned.

    The options are those of `alswr split`, such as by="user", fraction=0.2 or seed=1.
    """
    own, reading, writing = from_keywords(options, SplitOptions, ReadOptions, WriteOptions)
    if (train is None) != (test is None):
        raise InputError("give both train and test, or neither to get two frames")
    group = join(comm, threads)
    if train is not None:
        write_split(group, data, train, test, own, reading, writing)
        return None
    with Spool() as spool:
        sides = _read(group, data, own, reading, spool)
        with group.agreed():
            frames = pl.concat(sides.train()), pl.concat(sides.test())
        _announce(group, sides)
        return frames


def write_split(
    group: Group,
    data: Any,
    train: Any,
    test: Any,
    options: SplitOptions,
    reading: ReadOptions,
    writing: WriteOptions,
) -> dict[str, int]:
    """Collective. Returns each side's number of rows."""
    outputs = Outputs(group, [train, test], writing, [data])
    with Spool() as spool:
        sides = _read(group, data, options, reading, spool)
        with task("Writing"):
            outputs.write(sides.train(), sides.test())
        return _announce(group, sides)


def _read(
    group: Group, data: Any, options: SplitOptions, reading: ReadOptions, spool: Spool
) -> Split:
    with task("Splitting"):
        batches = read_verbatim(group, data, reading, needs_time=options.by == "time")
        return Split(group, batches, options, spool)


def _announce(group: Group, sides: Split) -> dict[str, int]:
    counts = sides.counts(group)
    group.say(f"{counts['train']:,} rows to train on and {counts['test']:,} to test")
    if not all(counts.values()):
        group.say("One side is empty: try another --fraction, --by or --seed")
    return counts
