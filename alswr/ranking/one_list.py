"""A shortcut for a program's usual call: one user, stored or fresh, who gets a full list.

Planning for many users would take longer than scoring one.
"""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from alswr.data.lookup import place_of
from alswr.io.options import ReadOptions
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.parallel import forks
from alswr.ranking.catalog import Catalog, allowed_by_rules
from alswr.ranking.frames import one_list_frame
from alswr.ranking.options import ListRules
from alswr.ranking.scorer import Queries

if TYPE_CHECKING:
    from alswr.ranking.recommender import Recommender

_PLAIN_READING = ReadOptions()


def one_list(
    model: Recommender, users: Any = None, top: Any = 10, **options: Any
) -> pl.DataFrame | None:
    """None if it does not apply. Then the whole call checks the arguments."""
    if model.group.size > 1 or type(top) is not int or not 0 < top <= model.items.total:
        return None
    items, filters = options.pop("items", None), options.pop("filter", None)
    if len(options) != (users is None) or forks.is_forked() or not _are_plain(items, filters):
        return None
    fresh = options.get("history")
    if type(fresh) is dict and len(fresh) == 1 and type(*fresh.values()) in (dict, list):
        history = model.read_history(fresh, None, _PLAIN_READING)
        name, seen, queries = history.users, history.rows[model.primary], Queries(history=history)
        if not len(seen.columns):
            return None
    else:
        wanted = users[0] if type(users) is list and len(users) == 1 else options.get("user")
        if (user := place_of(model.users.local, wanted)) < 0:
            return None
        name = model.users.as_given(model.users.local.slice(user, 1))
        seen, queries = model.seen.block(user, user + 1), Queries(np.array([user], np.int32))
    details = allowed = None
    if items is not None:
        details = model.read_catalog(items, _PLAIN_READING)
        allowed = allowed_by_rules(model.group, details, ListRules(filter=filters)).allowed
    lists = model.scorer(queries).top_k(slice(0, 1), CandidateFilter(top, seen, allowed))
    ids, scores = lists.best_first()
    if ids[0, -1] < 0 or scores[0, 0] == 0:
        return None
    return one_list_frame(name, model.all_item_ids(as_given=True), ids[0], scores[0], details)


def _are_plain(items: Any, filters: Any) -> bool:
    """The items may be read again, which a stream or a pipe does not allow."""
    if items is None:
        return filters is None
    texts = filters if type(filters) is list else [] if filters is None else [filters]
    is_file = isinstance(items, str | os.PathLike) and os.path.isfile(items)  # noqa: PTH113
    is_table = is_file or isinstance(items, Catalog | pl.DataFrame)
    return is_table and all(type(text) is str for text in texts)
