"""From a caller's options to the limits on lists, and the details shown beside them."""

import numpy as np
import polars as pl

from alswr.data.cells import marked, with_cells
from alswr.data.lookup import places_among, places_in
from alswr.data.sparse import SparseRows
from alswr.datasets.id_lists import id_table
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.parallel.group import Group
from alswr.ranking.options import RecommendOptions


def candidate_filter_for(
    group: Group,
    options: RecommendOptions,
    users: pl.Series,
    seen: SparseRows,
    item_ids: pl.Series,
    allowed: np.ndarray | None,
) -> CandidateFilter:
    """Collective. The limits for this rank's users, whose rows in `seen` are in the same order."""
    height, width = len(users), len(item_ids)
    left_out = SparseRows.empty(height, width) if options.include_seen else seen
    only = None
    for data, allows in ((options.allow, True), (options.deny, False)):
        if data is None:
            continue
        table = id_table(group, data)
        columns = places_among(item_ids, table["id" if "id" in table.columns else "item"])
        if allows and not (columns >= 0).any():
            group.say("The model knows none of the items in --allow, so every list is empty")
        if "id" in table.columns:
            named = np.zeros(width, bool)
            named[columns[columns >= 0]] = True
            allowed = (named == allows) if allowed is None else allowed & (named == allows)
            continue
        rows = places_in(users, table["user"])
        here = (rows >= 0) & (columns >= 0)
        if allows:
            only = marked(rows[here], columns[here], height, width)
        else:
            left_out = with_cells(left_out, rows[here], columns[here])
    return CandidateFilter(min(options.top, width), left_out, allowed, only)
