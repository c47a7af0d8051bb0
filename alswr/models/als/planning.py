"""Tells what a training job will need, and refuses one that cannot fit."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from alswr.data.batch import Batch
from alswr.data.matrix import Matrix, column_counts
from alswr.errors import InputError
from alswr.models.als.costs import RATING_BYTES, Lengths, estimate, ranks_needed
from alswr.models.als.options import TrainOptions
from alswr.parallel.group import Group
from alswr.parallel.memory import memory_per_rank, readable_bytes


def plan(matrix: Matrix, ranks: int, options: TrainOptions) -> dict[str, Any]:
    """Collective. The costs on that many ranks, and how many like the present ones it takes."""
    sides, memory = _lengths(matrix), memory_per_rank(matrix.group)
    return {
        "ranks": ranks,
        "factors": options.factor_count,
        **asdict(estimate(*sides, ranks, options.factor_count, options.exchange)),
        "memory_here": round(memory),
        "ranks_needed": ranks_needed(*sides, options.factor_count, options.exchange, memory),
    }


def check_fits(matrix: Matrix, options: TrainOptions) -> None:
    """Collective. Call it before any factors are made."""
    sides, memory = _lengths(matrix), memory_per_rank(matrix.group)
    shape = options.factor_count, options.exchange
    peak = estimate(*sides, matrix.group.size, *shape).memory_per_rank
    if peak > memory:
        cause = f"{options.factor_count} factors would take about {readable_bytes(peak)}, more than"
        raise _refusal(cause, memory, ranks_needed(*sides, *shape, memory), "about")


def while_they_fit(
    group: Group, batches: Iterable[Batch], options: TrainOptions
) -> Iterator[Batch]:
    """Collective. Passes batches on. Past what memory can hold it only counts, and then refuses."""
    memory, rows = memory_per_rank(group), 0
    for batch in batches:
        rows += len(batch.rows)
        if rows * RATING_BYTES <= memory:
            yield batch
    counts = group.gather_all(rows)
    if max(counts) * RATING_BYTES > memory:
        # The ids are not numbered yet, so the factors are left out.
        side = Lengths.even(1, max(counts) * group.size)
        needed = ranks_needed(side, side, options.factor_count, options.exchange, memory)
        raise _refusal(f"holding {sum(counts):,} rows takes more than", memory, needed, "at least")


def _refusal(cause: str, memory: float, ranks: int | None, certainty: str) -> InputError:
    remedy = "No number of ranks would do: give each more memory"
    if ranks is not None:
        remedy = f"It needs {certainty} {ranks:,} ranks with that much each, so more hosts"
    return InputError(
        f"this job does not fit: {cause} the {readable_bytes(memory)} that a rank has. {remedy}, "
        "or a smaller job. ALSWR_MEMORY_PER_RANK=64G overrides the limit"
    )


def _lengths(matrix: Matrix) -> tuple[Lengths, Lengths]:
    group = matrix.group
    histograms = group.gather_all(np.unique(matrix.by_user.counts, return_counts=True))
    users = Lengths(*np.concatenate(histograms, axis=1))
    return users, Lengths(*np.unique(column_counts(group, matrix.by_user), return_counts=True))
