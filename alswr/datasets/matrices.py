"""Interactions and sparse matrices as labelled rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.batch import Batch
from alswr.data.ids import Ids
from alswr.data.matrix import Matrix, transpose
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import Dataset, load_dataset
from alswr.datasets.feedback import has_returns
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.io.columns.roles import FractionalIdsError
from alswr.io.memory import is_sparse
from alswr.io.options import ReadOptions
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

# A row costs about as much as this many more entries in it.
_ROW_WORK = 8


def interactions(
    group: Group, sources: Sequence[Any], reading: ReadOptions, of: Side
) -> list[LabeledRows]:
    """Collective. Items by their users, or users by their items, over the same columns."""
    if reading.names_actions:
        raise InputError("--action-col is for cooccur, whose model similar can then list")

    def swapped(batches: Iterator[Batch]) -> Iterator[Batch]:
        other = {"user": "item", "item": "user"}
        for batch in batches:
            types = {other[role]: name for role, name in batch.id_types.items()}
            yield Batch(batch.rows.rename(other), batch.order, types)

    # Actions share their users, so it is with those that two tables' rows are compared.
    swap = of == "users" and len(sources) > 1
    also = dict(zip(["against"], sources[1:], strict=False))
    try:
        screen = swapped if swap else iter
        dataset = load_dataset(group, sources[0], reading, also=also, screen=screen)
    except FractionalIdsError as error:
        remedy = "if the rows are points, give them as an array, a .npy file or a column of lists"
        raise error.with_message(f"{error.message}; {remedy}") from None
    matrices = [_kept(dataset, name, reading) for name in dataset.actions]
    if merged := sum(matrix.summary.duplicates for matrix in matrices):
        group.say(f"Merged {merged:,} repeated pairs")
    if of == "users" and not swap:
        return [LabeledRows(matrix.users, matrix.by_user, matrix.items) for matrix in matrices]
    return [LabeledRows(matrix.items, matrix.by_item(), matrix.users) for matrix in matrices]


def _kept(dataset: Dataset, action: str, reading: ReadOptions) -> Matrix:
    """Collective. An action's matrix. Of purchases and returns, only what the users kept."""
    if not has_returns(dataset, action):
        return dataset.matrix(reading.duplicates or "last", action)
    matrix = dataset.matrix(reading.duplicates or "sum", action)
    return replace(matrix, by_user=matrix.by_user.where(matrix.by_user.values > 0))


def pair_rows(
    group: Group, source: Any, reading: ReadOptions
) -> tuple[LabeledRows, Dataset | None]:
    """Collective. Users by their items, with the values as they are, and any dataset read."""
    if is_whole_matrix(source, reading):
        return matrix_rows(group, source, "users"), None
    if reading.names_actions:
        raise InputError("a matrix holds one action, so it cannot be read with --action-col")
    dataset = load_dataset(group, source, reading)
    matrix = dataset.matrix(reading.duplicates or "last")
    if matrix.summary.duplicates:
        group.say(f"Merged {matrix.summary.duplicates:,} repeated pairs")
    return LabeledRows(matrix.users, matrix.by_user, matrix.items), dataset


def is_whole_matrix(source: Any, reading: ReadOptions) -> bool:
    return is_sparse(source) and reading == ReadOptions()


def matrix_rows(group: Group, matrix: Any, of: Side) -> LabeledRows:
    """Collective. Of a SciPy matrix that every rank has. Empty rows and columns are kept."""
    if len(set(group.gather_all((matrix.shape, matrix.nnz)))) > 1:
        raise InputError(
            "the ranks were given different data; give each the whole matrix, "
            "or mark each rank's own rows with alswr.Part(data)"
        )
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.nnz:
        raise InputError("a sparse matrix must have two dimensions, and hold some real numbers")
    if not (matrix := matrix.tocsr()).has_canonical_format:
        (matrix := matrix.copy()).sum_duplicates()
    height, width = matrix.shape
    work = matrix.indptr + _ROW_WORK * np.arange(height + 1)
    users = Partition(work.searchsorted(np.linspace(0, work[-1], group.size + 1)), group.rank)
    items = group.share(width)
    starts = matrix.indptr[users.start : users.stop + 1].astype(np.int64)
    own = slice(starts[0], starts[-1])
    with np.errstate(over="ignore"):  # infinity is refused later, with its row
        entries = matrix.indices[own].astype(np.int32), matrix.data[own].astype(np.float32)
    rows = SparseRows(starts - starts[0], *entries, width)
    ids = [Ids.from_shards(group, pl.Series(p.own_numbers())) for p in (users, items)]
    if of == "users":
        return LabeledRows(ids[0], rows, ids[1])
    return LabeledRows(ids[1], transpose(group, rows, users, items), ids[0])
