"""From a caller's options to the limits on lists."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
import polars as pl

from alswr.data.cells import marked, with_cells
from alswr.data.ids import Ids, without_decimals
from alswr.data.lookup import finder, mask_of, places_among
from alswr.data.sparse import SparseRows
from alswr.datasets.id_lists import id_table
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.parallel.frames import exchange_frames
from alswr.parallel.group import Group
from alswr.ranking.options import RecommendOptions
from alswr.ranking.reordering import Limits
from alswr.ranking.ruling import Ruling


def refuse_missing_user(given: Mapping[str, object]) -> None:
    """A server whose visitor has no id must not be answered with every user's list."""
    others = ("user", "users", "history", "also", "for_item")
    if "user" in given and all(given.get(name) is None for name in others):
        raise InputError("--user is None; give an id, or leave it out to serve everybody")


def candidate_filter_for(
    group: Group,
    options: RecommendOptions,
    users: pl.Series,
    seen: SparseRows,
    item_ids: pl.Series,
    ruling: Ruling,
    reading: ReadOptions = ReadOptions(),
    model_users: Ids | None = None,
) -> Limits:
    """Collective. The limits for this rank's users, whose rows in `seen` are in the same order."""
    height, width = len(users), len(item_ids)
    left_out = SparseRows.empty(height, width) if options.include_seen else seen
    allowed, only = ruling.allowed, None
    for name, data in (("allow", options.allow), ("deny", options.deny)):
        if data is None:
            continue
        allows = name == "allow"
        table = _listed(group, data, name, reading, users, item_ids, model_users)
        if "id" in table.columns:
            named = mask_of(item_ids, table["id"])
            passes, used = named == allows, np.count_nonzero(named)
            allowed = passes if allowed is None else allowed & passes
        else:
            rows, columns = _own_cells(group, table, height)
            used = group.sum(len(rows))
            if allows:
                only = marked(rows, columns, height, width)
            else:
                left_out = with_cells(left_out, rows, columns)
        what = "items" if "id" in table.columns else "pairs"
        group.detail(f"Known {what} in the {name} list: {used:,}")
        if allows and not used:
            group.say("The model knows none of the items in --allow, so every list is empty")
    count = width if allowed is None else np.count_nonzero(allowed)
    own = "" if options.include_seen else ", but none that the user already has"
    group.detail(f"A list holds up to {min(options.top, count):,} of {count:,} allowed items{own}")
    return Limits(min(options.top, width), left_out, allowed, only, ruling.boosts, ruling.quotas)


def _listed(
    group: Group,
    data: object,
    name: str,
    reading: ReadOptions,
    users: pl.Series,
    item_ids: pl.Series,
    model_users: Ids | None,
) -> pl.DataFrame:
    """Collective. Ids, or some of the pairs as places among all ranks' users and the items."""
    served = users if group.size == 1 else pl.concat(group.gather_all(users), how="vertical")
    find_users: Callable[[], Callable[[pl.Series], np.ndarray]] = cache(partial(finder, served))
    # A model's integer ids may be served as text, beside a new user's name. 7.0 is then still 7.
    has_integers = model_users is not None and model_users.local.dtype == pl.Int64
    are_integers_as_text = has_integers and not served.dtype.is_signed_integer()

    def any_user(ids: pl.Series) -> np.ndarray:
        places = find_users()(ids)
        return places if model_users is None else np.maximum(places, model_users.numbers(ids))

    def numbered(pairs: pl.DataFrame) -> pl.DataFrame:
        rows, columns = find_users()(pairs["user"]), places_among(item_ids, pairs["item"])
        if are_integers_as_text:
            rows = np.where(rows < 0, find_users()(without_decimals(pairs["user"])), rows)
        known = (rows >= 0) & (columns >= 0)
        return pl.DataFrame({"row": rows[known], "column": columns[known]})

    known = Known({"user": any_user, "item": partial(places_among, item_ids)})
    return id_table(group, data, name, reading, known, numbered)


def _own_cells(group: Group, pairs: pl.DataFrame, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Collective. Each pair goes to the rank that serves its user."""
    share = group.partition(height)
    if group.size > 1:
        ends, row = share.bounds.tolist(), pl.col("row")
        parts = [pairs.filter(row >= ends[n], row < ends[n + 1]) for n in range(group.size)]
        pairs = pl.concat([pairs.clear(), *exchange_frames(group, parts)])
    return pairs["row"].to_numpy() - np.int32(share.start), pairs["column"].to_numpy()
