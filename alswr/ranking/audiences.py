"""The best users for an item, which --for-item asks for."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from alswr.data.cells import marked
from alswr.data.lookup import places_among, typed_like
from alswr.data.sparse import SparseRows
from alswr.datasets.id_lists import asked_ids
from alswr.errors import InputError
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.ranking.catalog import Catalog
from alswr.ranking.options import RecommendOptions

if TYPE_CHECKING:
    from alswr.ranking.recommender import Recommender


def audiences(
    model: Recommender, options: RecommendOptions, details: Catalog | None
) -> pl.DataFrame:
    """Collective. This rank's part of a table of item, rank, user, score."""
    from alswr.neighbors.dense import merged_over_ranks

    group, item_ids = model.group, model.all_item_ids()
    asked = typed_like(item_ids, asked_ids(group, options.for_item))
    items = places_among(item_ids, asked)
    if (items < 0).any():
        raise InputError(f"the model has no item {asked[int(items.argmin())]}")
    left_out = SparseRows.empty(len(items), len(model.seen))
    if not options.include_seen:
        row_of = np.full(len(item_ids), -1, np.int32)
        row_of[items] = np.arange(len(items))
        seen = model.seen.where((row_of >= 0)[model.seen.columns])
        left_out = marked(row_of[seen.columns], seen.entry_rows(), len(items), len(seen))
    lists = model._best_users(items, CandidateFilter(min(options.top, model.users.total), left_out))
    share = group.share(len(items))
    best = merged_over_ranks(group, lists, share, model.users.partition.start).entries()
    items = items[share.start + best.rows]
    users = model.users.as_given(model.users.names(best.ids))
    columns = {"item": model.all_item_ids(as_given=True).gather(items), "rank": best.ranks}
    frame = pl.DataFrame({**columns, "user": users, "score": best.scores})
    return frame if details is None else details.beside(frame, items)
