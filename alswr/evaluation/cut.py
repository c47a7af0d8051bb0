"""The moment at which a split by time parts the rows."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.errors import InputError
from alswr.evaluation.verdicts import Log, Verdict
from alswr.io.columns.times import time_formats, to_times
from alswr.io.source import Location, Rows
from alswr.kernels.keys import mix_into

SAMPLE_ROWS = 1 << 20
_LAST_KEY = 2**63 - 1


def moment_of(at: str | int | date) -> int:
    """Read as a cell of times would be, so that both mean the same."""
    cells = pl.Series("at", [at.isoformat() if isinstance(at, date) else str(at)])
    with suppress(InputError):
        if (formats := time_formats("--at", cells, None)) is not None:
            return to_times(Rows(cells.to_frame(), lambda row: Location("--at")), "at", formats)[0]
    raise InputError(
        f"--at must be a date such as 2024-01-31, an ISO time or an epoch time, not {at!r}"
    )


def from_one_moment_on(log: Log, cut: int | None, fraction: float) -> Verdict:
    """Collective. Without a given `cut`, it is the moment that comes nearest to the fraction."""
    if cut is None:
        cut = _nearest_moment(log, fraction)
    else:
        ends = [(own["_time"].min(), own["_time"].max()) for own in log.spool.frames()]
        moments = np.concatenate(
            [np.array(own, np.int64).ravel() for own in log.group.gather_all(ends)]
        )
        if not moments.min() < cut <= moments.max():
            raise InputError(
                f"the rows run from {_shown(moments.min())} to {_shown(moments.max())}, so a cut "
                f"at {_shown(cut)} leaves one side empty; choose another --at"
            )
    log.group.say(f"Holding out the rows from {_shown(cut)} on")
    return lambda frame: (frame["_time"] >= cut).to_numpy()


def _nearest_moment(log: Log, fraction: float) -> int:
    """Collective. If rows are many, a sample decides."""
    group = log.group
    limit = min(_LAST_KEY, _LAST_KEY * SAMPLE_ROWS // group.sum(log.spool.rows))
    samples = [np.zeros(0, np.int64)]
    for frame in log.spool.frames():
        keys = log.keys(frame)["pair"].to_numpy(writable=True)
        times = frame["_time"].to_numpy(writable=True)
        mix_into(keys, times)
        samples.append(times[keys <= limit])
    moments, counts = np.unique(group.allgatherv(np.concatenate(samples)), return_counts=True)
    if len(moments) < 2:
        raise InputError("--by time cannot part rows that have the same time; try --by user")
    earlier = np.cumsum(counts[:-1])
    return int(moments[1 + np.abs(earlier - (1 - fraction) * counts.sum()).argmin()])


def _shown(moment: int) -> str:
    seconds = moment / TICKS_PER_SECOND
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).isoformat(" ")
    except OverflowError:  # such a number only orders the rows
        return f"{seconds:g} s"
