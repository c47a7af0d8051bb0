"""Neighbours under the rules of `recommend`."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.lookup import places_among
from alswr.datasets.id_lists import id_table
from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.ranking.catalog import Catalog, allowed_by_rules
from alswr.ranking.options import NeighborLimits, RuleOptions


def ruled_neighbors(
    find: Callable[[np.ndarray | None], pl.DataFrame],
    candidates: Ids,
    of: Side,
    limits: NeighborLimits,
    rules: RuleOptions,
    reading: ReadOptions,
) -> pl.DataFrame:
    """Collective. What `find` gives for the mask of allowed candidates, with their details."""
    if limits.items is limits.allow is limits.deny is None and not rules.need_details:
        return find(None)
    if of == "users":
        raise InputError("--of users cannot be combined with --items, --allow, --deny or rules")
    group, ids = candidates.group, candidates.gathered()
    details = None if limits.items is None else Catalog.read(group, limits.items, reading, ids)
    allowed = allowed_by_rules(group, details, rules)
    allowed = np.ones(len(ids), bool) if allowed is None else allowed
    for option, data in (("--allow", limits.allow), ("--deny", limits.deny)):
        if data is None:
            continue
        table = id_table(
            group, data, option[2:], reading, Known({"item": partial(places_among, ids)})
        )
        if "id" not in table.columns:
            raise InputError(f"in similar, {option} takes one item a line, as there are no users")
        named = np.isin(np.arange(len(ids)), places_among(ids, table["id"]))
        if not named.any():
            group.say(f"{option} names none of the items")
        allowed &= named == (option == "--allow")
    found = find(None if allowed.all() else allowed)
    return found if details is None else details.beside(found, places_among(ids, found["neighbor"]))
