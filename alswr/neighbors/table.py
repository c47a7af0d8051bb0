"""The table that `similar` gives, for rows of any kind: id, rank, neighbor, score."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from alswr.data.conversions import to_lists
from alswr.data.ids import Ids
from alswr.data.lookup import joined_ids, places_among, typed_like
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.id_lists import asked_ids
from alswr.datasets.labeled_rows import LabeledRows
from alswr.errors import InputError
from alswr.kernels.topk import Lists, RankedEntries
from alswr.neighbors.cosines import COSINES, corrected, rounding
from alswr.neighbors.dense import dense_neighbors
from alswr.neighbors.options import Measure, SimilarOptions
from alswr.neighbors.sparse import neighbors_among, sparse_neighbors


def neighbors_of(
    table: LabeledRows,
    options: SimilarOptions,
    against: LabeledRows | None = None,
    usual: Measure = "cosine",
    allowed: np.ndarray | None = None,
) -> pl.DataFrame:
    """Collective. This rank's part of the rows' neighbours, in their own table or in another.

    `allowed` is a mask over all ranks' candidates.
    """
    if options.action is not None:
        raise InputError("--action needs the items of a cooccurrence model")
    group, settings = table.ids.group, options.neighbors(usual)
    names, rows, numbers = _asked(table, options)
    group.detail(f"Neighbours are ranked by {settings.measure}")
    others = against or table
    own = numbers if against is None else None
    is_whole = against is None and numbers is None
    if allowed is not None:
        allowed = allowed[others.ids.partition.own]
        if is_whole:
            own, is_whole = table.ids.partition.own_numbers(), False
    if isinstance(rows, SparseRows):
        assert isinstance(others.rows, SparseRows)
        lenient = settings
        if settings.measure in COSINES and (least := settings.threshold or 0) > 0:
            lenient = replace(settings, threshold=least * float(1 - rounding()))
        if is_whole:
            lists = sparse_neighbors(group, rows, lenient)
        else:
            among = others.rows
            among = among if allowed is None else among.where(np.repeat(allowed, among.counts))
            lists = neighbors_among(group, rows, among, lenient, own)
    else:
        assert isinstance(others.rows, np.ndarray)
        lists = dense_neighbors(
            *(group, rows, settings.top, settings.measure),
            against=None if is_whole else others.rows,
            own=own,
            allowed=allowed,
        )
    if settings.measure in COSINES:
        lists = corrected(group, lists, rows, others.rows, settings)
    return _frame(names, others.ids, lists.entries(), options)


def stored_neighbors(
    table: LabeledRows, columns: Ids, options: SimilarOptions, allowed: np.ndarray | None = None
) -> pl.DataFrame:
    """Collective. The same table, from rows that already hold scores. `allowed` masks columns."""
    names, rows, _ = _asked(table, options)
    assert isinstance(rows, SparseRows)
    rows = rows if allowed is None else rows.where(allowed[rows.columns])
    lists = to_lists(rows, min(options.top, int(rows.counts.max(initial=0))))
    return _frame(names, columns, lists.entries(), options)


def scored_neighbors(
    ids: Ids, options: SimilarOptions, best: Callable[[np.ndarray], Lists]
) -> pl.DataFrame:
    """Collective. The same table, from a function that gives the lists of some global numbers."""
    own = ids.partition.own_numbers()
    names, numbers, _ = _asked(LabeledRows(ids, own), options)
    return _frame(names, ids, best(np.asarray(numbers)).entries(), options)


def by_item_and_action(items: Ids, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Each action's table of this rank's items' neighbours, as one with a column `action`."""
    named = [own.insert_column(1, pl.lit(name).alias("action")) for name, own in tables.items()]
    table = joined_ids(named, "neighbor")
    return table[np.argsort(places_among(items.local, table["id"]), kind="stable")]


def _asked(
    table: LabeledRows, options: SimilarOptions
) -> tuple[pl.Series, SparseRows | np.ndarray, np.ndarray | None]:
    """Collective. This rank's share of the ids to answer for, their rows, and their numbers."""
    ids, group = table.ids, table.ids.group
    if options.id is None:
        return ids.as_given(ids.local), table.rows, None
    names = ids.as_given(typed_like(ids.local, asked_ids(group, options.id)))
    share = group.share(len(names))
    names = names[share.own]
    numbers = ids.numbers(names)
    with group.agreed():
        if (numbers < 0).any():
            raise InputError(f"--id {names[int(numbers.argmin())]} is not in the source")
    return names, fetch_rows(group, ids.partition, table.rows, numbers), numbers  # type: ignore[type-var]


def _frame(
    names: pl.Series, others: Ids, best: RankedEntries, options: SimilarOptions
) -> pl.DataFrame:
    if options.threshold is not None:
        best = RankedEntries(
            *(field[best.scores >= np.float32(options.threshold)] for field in best)
        )
    # Sorting out the distinct numbers costs more than fetching every id.
    is_many = others.group.sum(len(best.ids)) > others.total * others.group.size
    neighbors = others.gathered().gather(best.ids) if is_many else others.names(best.ids)
    columns = {
        "id": names.gather(best.rows),
        "rank": best.ranks,
        "neighbor": others.as_given(neighbors),
    }
    return pl.DataFrame({**columns, "score": best.scores})
