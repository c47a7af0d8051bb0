"""Adds rows to an SVD by projecting them. The values and the known vectors stay as they are."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.ids import Ids
from alswr.data.merging import merged, union_of
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import load_one_action
from alswr.datasets.documents import documents
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.options import TableOptions, TextOptions
from alswr.datasets.origin import Origin, origin_of
from alswr.datasets.vectors import array_embeddings, table_embeddings
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.linalg.factors import Factors
from alswr.linalg.product import DistributedMatrix
from alswr.linalg.rows import largest_value, rows_named
from alswr.models.embeddings import Embeddings
from alswr.parallel.partition import offsets
from alswr.ranking.interactions import Interactions

if TYPE_CHECKING:
    from alswr.models.svd.model import SvdModel

Folded = tuple[Interactions, Factors, Factors, Origin | None]


def with_interactions(model: SvdModel, data: Any, reading: ReadOptions) -> Folded:
    """Collective. Users with new rows are projected on V, and then new items on U."""
    group, rank = model.group, len(model.singular_values)
    dataset = load_one_action(group, data, reading, known=model.known(users=False))
    fresh = dataset.matrix(merged_by := reading.duplicates or model.duplicates)
    matrix = merged(model.users, model.items, model.seen, None, fresh, merged_by)
    users, items = (Factors.zeros(len(ids.local), rank) for ids in (matrix.users, matrix.items))
    is_known = model.user_side.copy_to(matrix.users, users)
    is_new = ~model.item_side.copy_to(matrix.items, items)
    changed = np.flatnonzero(fresh.users.numbers(matrix.users.local) >= 0)
    earlier = group.allgatherv(model.items.numbers(matrix.items.local))
    rows = matrix.by_user.take(changed)
    rows = replace(rows, columns=earlier[rows.columns], width=model.items.total)
    users.vectors[changed] = model.solved_for(rows.where(rows.columns >= 0)).vectors
    if new_items := group.sum(np.count_nonzero(is_new)):
        rows = model.scaled(matrix.by_user)
        columns = DistributedMatrix(group, rows.where(earlier[rows.columns] < 0))
        weights = np.column_stack([users.unpadded, np.ones(len(rows), np.float32)])
        sums = columns.transposed_times(weights, matrix.items.partition)[is_new]
        if model.has_bias:
            items.bias[is_new] = means = sums[:, -1] / matrix.users.total
            sums = sums - np.outer(means, group.sum(weights.sum(0, np.float64)))
        squares = np.where(model.singular_values > 0, model.singular_values**2, np.inf)
        items.unpadded[is_new] = sums[:, :-1] / squares
    new_users = group.sum(np.count_nonzero(~is_known))
    group.say(f"Folded in {new_users:,} new users and {new_items:,} new items")
    known = Interactions.of(matrix.users, matrix.items, matrix.by_user, explicit=True)
    return known, users, items, dataset.origin


def with_rows(model: SvdModel, data: Any, reading: ReadOptions) -> Folded:
    """Collective. Documents or vectors. One with a known id replaces the earlier one."""
    group, table = model.group, _read(model, data, reading)
    rows: Any = table.rows
    with rows_named(table.ids):
        largest_value(group, rows)
    seen = rows if isinstance(rows, SparseRows) else SparseRows.empty(len(rows), model.items.total)
    ids, _ = union_of(group, [(model.users, model.seen.counts), (table.ids, seen.counts)])
    users = Factors.zeros(len(ids.local), len(model.singular_values))
    model.user_side.copy_to(ids, users)
    is_fresh = Embeddings(table.ids, model.solved_for(rows)).copy_to(ids, users)
    kept = model.seen_by(np.where(is_fresh, -1, model.users.numbers(ids.local)))
    added = fetch_rows(group, table.ids.partition, seen, table.ids.numbers(ids.local)[is_fresh])
    added = replace(added, starts=added.starts[offsets(is_fresh)])
    new = ids.total - model.users.total
    group.say(f"Folded in {new:,} new rows, and replaced {table.ids.total - new:,}")
    seen = from_scipy(to_scipy(kept) + to_scipy(added))
    known = Interactions.of(ids, model.items, seen, explicit=True)
    return known, users, model.item_side.factors, origin_of(group, [data], reading)


def _read(model: SvdModel, data: Any, reading: ReadOptions) -> LabeledRows:
    group, source = model.group, model.training["source"]
    layout = TableOptions(**source["layout"])
    is_place = isinstance(data, str | os.PathLike)
    is_array = isinstance(data, np.ndarray) or (is_place and str(data).lower().endswith(".npy"))
    if source["kind"] == "documents":
        text = TextOptions(**source["text"])
        table = documents(group, [data], reading, layout, text, model.vocabulary)[0]
    else:
        table = (
            array_embeddings(group, data)
            if is_array
            else table_embeddings(group, data, reading, layout)
        )
        if (width := np.shape(table.rows)[1]) != model.items.total:  # type: ignore[arg-type]
            raise InputError(
                f"the new rows have {width} numbers, and the model's {model.items.total}"
            )
    if not (is_array or (_counts_from_0(table.ids) and _counts_from_0(model.users))):
        return table
    if not model.users.local.dtype.is_integer():
        raise InputError("the model's rows have names, so the new ones need ids too")
    if not is_array and layout.id_col not in (None, "none"):
        return table
    first = max(group.gather_all(model.users.local.max() or 0)) + 1  # type: ignore[operator]
    group.say(f"The new rows are numbered on from {first:,}")
    return replace(table, ids=replace(table.ids, local=table.ids.local + first))


def _counts_from_0(ids: Ids) -> bool:
    """Collective. Whether the ids are the rows' numbers."""
    numbers = ids.partition.own_numbers()
    return all(ids.group.gather_all(np.array_equal(ids.local.to_numpy(), numbers)))
