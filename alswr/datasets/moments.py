"""When a dataset's events happened."""

from datetime import UTC, datetime, timedelta

from alswr.data.batch import TICKS_PER_SECOND
from alswr.datasets.dataset import Dataset


def time_span(dataset: Dataset, action: str | None = None) -> tuple[int, int]:
    """Collective. The first and last moment of an action that has times."""
    group, blocks = dataset.group, dataset.actions[action or dataset.primary].blocks
    times = [block.fields["time"] for block in blocks if len(block.rows)]
    ends = group.threads.map(lambda own: (int(own.min()), int(own.max())), times)
    moments = [moment for theirs in group.gather_all(ends) for pair in theirs for moment in pair]
    return min(moments), max(moments)


def shown_moment(moment: int) -> str:
    seconds = moment / TICKS_PER_SECOND
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).isoformat(" ")
    except OverflowError:  # such a number only orders the rows
        return f"{seconds:g} s"
