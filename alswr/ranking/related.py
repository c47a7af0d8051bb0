"""Neighbours under the rules of `recommend`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.lookup import mask_of, places_among, places_in, typed_like
from alswr.datasets.id_lists import asked_ids, id_table
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.kernels.topk import Lists
from alswr.neighbors.options import SimilarOptions
from alswr.parallel.frames import gather_frame
from alswr.ranking.catalog import Catalog, allowed_by_rules
from alswr.ranking.options import NeighborLimits, RuleOptions
from alswr.ranking.reordering import FinishedLists
from alswr.ranking.ruling import Ruling

_ROUND_ENTRIES = 1 << 22


class Neighborhood(NamedTuple):
    """Rows that have neighbours, and what those are drawn from."""

    find: Callable[[SimilarOptions, np.ndarray | None], pl.DataFrame]
    """Collective. This rank's part of the table of `similar`, under a mask of the candidates."""
    askers: Ids
    candidates: Ids
    candidate_ids: Callable[[], pl.Series]
    """Collective. Those of all ranks."""
    read_catalog: Callable[[object, ReadOptions], Catalog] | None = None


def ruled_neighbors(
    near: Neighborhood,
    options: SimilarOptions,
    limits: NeighborLimits,
    rules: RuleOptions,
    reading: ReadOptions,
) -> pl.DataFrame:
    """Collective. This rank's part of the neighbours that pass the rules, with their details."""
    if limits.items is limits.allow is limits.deny is None and not rules.need_details:
        return near.find(options, None)
    if options.of == "users":
        raise InputError("--of users cannot be combined with --items, --allow, --deny or rules")
    group, ids = near.candidates.group, near.candidate_ids()
    read = near.read_catalog or partial(Catalog.read, group, item_ids=ids)
    details = None if limits.items is None else read(limits.items, reading)
    ruling = allowed_by_rules(group, details, rules)
    for option, data in (("--allow", limits.allow), ("--deny", limits.deny)):
        if data is None:
            continue
        table = id_table(
            group, data, option[2:], reading, Known({"item": partial(places_among, ids)})
        )
        if "id" not in table.columns:
            raise InputError(f"in similar, {option} takes one item a line, as there are no users")
        named = mask_of(ids, table["id"])
        if not named.any():
            group.say(f"{option} names none of the items")
        passes = named == (option == "--allow")
        ruling = ruling._replace(
            allowed=passes if ruling.allowed is None else passes & ruling.allowed
        )
    if ruling.boosts is ruling.quotas is None:
        found = near.find(options, ruling.allowed)
    else:
        found = _reordered(near, options, ruling, ids)
    return found if details is None else details.beside(found, places_among(ids, found["neighbor"]))


def _reordered(
    near: Neighborhood, options: SimilarOptions, ruling: Ruling, ids: pl.Series
) -> pl.DataFrame:
    """Collective. Every rank gets every list, so all agree on which must be looked at deeper."""
    group, askers = near.askers.group, near.askers
    if options.id is None:
        names = askers.as_given(askers.gathered())
    else:
        names = askers.as_given(typed_like(askers.local, asked_ids(group, options.id)))

    def ranked(rows: np.ndarray, depth: int) -> FinishedLists:
        own = names[rows]
        asked = replace(options, top=depth, id=options.id if len(own) == len(names) else own)

        def among(allowed: np.ndarray | None) -> Lists:
            found = gather_frame(group, near.find(asked, allowed))
            listed, scores = Lists.empty(len(rows), depth).best_first()
            cells = places_in(own, found["id"]), found["rank"].to_numpy() - 1
            listed[cells], scores[cells] = places_among(ids, found["neighbor"]), found["score"]
            return Lists.of(listed, scores)

        boosts, allowed = ruling.boosts, ruling.allowed
        lists = among(allowed) if boosts is None else boosts.best(among, allowed)
        return FinishedLists(*lists.best_first(), np.full(len(rows), depth))

    top = min(options.top, len(ids))
    if ruling.quotas is None:
        listed = ranked(np.arange(len(names)), top)
    else:
        listed = ruling.quotas.applied(ranked, len(names), top, _ROUND_ENTRIES)
    share = group.share(len(names))
    best = Lists.of(*(own[share.own] for own in listed[:2])).entries()
    columns = {"id": names.gather(share.start + best.rows), "rank": best.ranks}
    neighbors = near.candidates.as_given(ids).gather(best.ids)
    return pl.DataFrame({**columns, "neighbor": neighbors, "score": best.scores})
