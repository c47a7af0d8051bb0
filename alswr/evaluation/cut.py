"""The moment at which a split by time parts the rows."""

from contextlib import suppress
from datetime import date

import numpy as np
import polars as pl

from alswr.datasets.moments import shown_moment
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
        ends = [
            end for own in log.spool.frames() for end in (own["_time"].min(), own["_time"].max())
        ]
        moments = log.group.allgatherv(np.array(ends, np.int64))
        first, last = moments.min(), moments.max()
        if not first < cut <= last:
            raise InputError(
                f"the rows run from {shown_moment(first)} to {shown_moment(last)}, so a cut at "
                f"{shown_moment(cut)} leaves one side empty; choose another --at"
            )
    log.group.say(f"Holding out the rows from {shown_moment(cut)} on")
    return lambda frame: (frame["_time"] >= cut).to_numpy()


def _nearest_moment(log: Log, fraction: float) -> int:
    """Collective. If rows are many, a sample decides."""
    group = log.group
    limit = min(_LAST_KEY, _LAST_KEY * SAMPLE_ROWS // group.sum(log.spool.rows))
    if limit < _LAST_KEY:
        group.detail(f"The moment of the cut is found from about {SAMPLE_ROWS:,} sampled rows")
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
