"""Cuts long histories down to a cap. No user is ever dropped."""

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels.rows import sample_rows
from alswr.parallel.partition import offsets, spans_by_work
from alswr.parallel.threads import Threads

_TASK_ENTRIES = 1 << 20


def sampled(threads: Threads, rows: SparseRows, first_row: int, cap: int, seed: int) -> SparseRows:
    """At most `cap` entries of each row, all equally likely. A cap of 0 keeps everything."""
    if not cap or rows.counts.max(initial=0) <= cap:
        return rows
    starts = offsets(np.minimum(rows.counts, cap))
    kept = SparseRows(
        starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], "f4"), rows.width
    )

    def sample(span: tuple[int, int]) -> None:
        old, new = rows.block(*span), kept.block(*span)
        arrays = old.starts, old.columns, old.values, new.starts, new.columns, new.values
        sample_rows(*arrays, first_row + span[0], seed)

    threads.map(sample, spans_by_work(rows.starts, _TASK_ENTRIES))
    return kept
