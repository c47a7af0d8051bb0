"""What users did, one event after another, with no repeat merged."""

from dataclasses import dataclass, field

import numpy as np

from alswr.data.building import Entries, merge_rows, unmerged_rows
from alswr.data.options import Duplicates
from alswr.data.sparse import SparseRows
from alswr.kernels.ordering import sort_by_time
from alswr.parallel.group import Group
from alswr.parallel.partition import spans_by_work

NO_TIMES = np.zeros(0, np.int64)
_TASK_EVENTS = 1 << 18


@dataclass(frozen=True)
class Events:
    """Each of some users' events in one action, the earliest first."""

    rows: SparseRows
    """Columns are items, and here they may repeat and come in any order."""
    times: np.ndarray = field(default_factory=lambda: NO_TIMES)
    """int64, for each event. It is empty if the input has no times."""

    @classmethod
    def of(cls, group: Group, entries: Entries) -> Events:
        """Collective. Those of this rank's users. Equal times keep the input's order.

        It empties `entries`.
        """
        rows, times = unmerged_rows(group, entries, entries.fields)

        def sort(span: tuple[int, int]) -> None:
            starts = rows.starts[span[0] : span[1] + 1]
            scratch = np.empty(2 * np.diff(starts).max(), np.int64)
            sort_by_time(starts, times, rows.columns, rows.values.view(np.int32), scratch)

        if len(times):
            group.threads.map(sort, spans_by_work(rows.starts, _TASK_EVENTS))
        return cls(rows, times)

    def where(self, keep: np.ndarray) -> Events:
        """Only the events that the mask keeps."""
        if keep.all():
            return self
        return Events(self.rows.where(keep), self.times[keep] if len(self.times) else self.times)

    def renumbered(self, numbers: np.ndarray, width: int) -> Events:
        """With item i called numbers[i]."""
        rows = self.rows
        columns = numbers[rows.columns]
        return Events(SparseRows(rows.starts, columns, rows.values, width), self.times)

    def merged(
        self, group: Group, duplicates: Duplicates
    ) -> tuple[SparseRows, tuple[int, int] | None]:
        """A matrix with one entry for each pair, and the first repeated (row, column)."""
        rows = self.rows
        if len(rows) == 1:  # one row without repeats needs only a sort
            columns = rows.columns[order := rows.columns.argsort()]
            if not np.count_nonzero(columns[1:] == columns[:-1]):
                return SparseRows(rows.starts, columns, rows.values[order], rows.width), None
        copied = SparseRows(rows.starts, rows.columns.copy(), rows.values.copy(), rows.width)
        return merge_rows(group, copied, NO_TIMES, duplicates)
