"""From labelled rows to a model."""

import time
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.datasets.labeled_rows import LabeledRows
from alswr.errors import InputError
from alswr.kernels.shape import padded
from alswr.linalg.centred import CentredMatrix
from alswr.linalg.factors import Factors
from alswr.linalg.rows import largest_value, rows_named, unit_rows
from alswr.linalg.svd import decompose
from alswr.models.svd.model import SvdModel
from alswr.models.svd.options import ITERATED, SvdOptions
from alswr.needs import meet
from alswr.ranking.interactions import Interactions

_USUAL_RANK = 64
_LEAST_OVERSAMPLE, _BLOCK_STEP = 10, 16


def fit_svd(table: LabeledRows, options: SvdOptions, source: dict[str, Any]) -> SvdModel:
    """Collective. `source` says how the rows were read, so that later ones are read alike."""
    users, group, started = table.ids, table.ids.group, time.perf_counter()
    rows: Any = table.rows
    with rows_named(users):
        if options.normalize:
            largest_value(group, rows)
            rows = unit_rows(rows, group.threads.map)
        matrix = CentredMatrix(group, rows, options.pca)
    shape, most = f"{matrix.height:,} × {matrix.width:,}", min(matrix.height, matrix.width)
    rank = options.rank or min(_USUAL_RANK, most)
    if not 0 < rank <= most:
        raise InputError(
            f"--rank {options.rank or 1:,} is more than a {shape} matrix has: {most:,}"
        )
    oversample = options.oversample
    if oversample is None:
        oversample = padded(rank + _LEAST_OVERSAMPLE, _BLOCK_STEP) - rank
    group.say(f"Decomposing a {shape} matrix to rank {rank:,}")
    total = float(matrix.total_squares())
    if total > float(np.finfo(np.float32).max) ** 2:
        raise InputError("the values are too large for the model's float32; scale them down")
    found = decompose(matrix, rank, oversample, options.iterations, options.tolerance, options.seed)
    if found.iterations is not None:
        meet(options, ITERATED)
        group.detail(f"The block Krylov method ran with {oversample} more vectors than the rank")
    share = min(float((found.values**2).sum() / total), 1.0) if total else 1.0
    how = "exactly" if found.iterations is None else f"in {found.iterations} iterations"
    group.say(
        f"Found values from {found.values[0]:.6g} to {found.values[-1]:.6g} {how}. "
        f"They hold {share:.1%} of the {'variance' if options.pca else 'sum of squares'}"
    )
    if (nonzero := np.count_nonzero(found.values)) < rank:
        group.say(f"The matrix has the rank {nonzero:,}, so any further values are 0")

    numbers = pl.Series(matrix.columns.own_numbers())
    items = table.columns or Ids.from_shards(group, numbers)
    own = items.partition.own
    means = np.zeros(matrix.width) if matrix.means is None else matrix.means
    seen = table.rows
    if not isinstance(seen, SparseRows):
        seen = SparseRows.empty(len(seen), matrix.width)
    training = asdict(options) | {"rank": rank, "oversample": oversample, "source": source}
    training |= {"iterations": found.iterations, "total_squares": total, "explained": share}
    training["seconds"] = group.broadcast(time.perf_counter() - started)
    return SvdModel(
        Interactions.of(users, items, seen, explicit=True),
        Factors.of(found.left, np.zeros(len(seen))),
        Factors.of(found.right[own], means[own]),
        found.values,
        training,
        table.vocabulary,
    )
