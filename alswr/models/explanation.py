"""The table that splits one score among its causes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.lookup import id_series, places_among
from alswr.datasets.dataset import named_sources
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.models.options import ExplainOptions
from alswr.ranking.catalog import Catalog
from alswr.ranking.recommender import Recommender
from alswr.ranking.scorer import Queries

Contributions = Callable[[Queries, int], tuple[pl.DataFrame, float]]


def explanation(
    model: Recommender, contributions: Contributions, options: ExplainOptions, reading: ReadOptions
) -> pl.DataFrame:
    """Collective. On the root, the largest contributions, then the rest in a row with no item."""
    item = _number_of(model.items, "item", options.item)
    parts, score = contributions(_the_user(model, options, reading), item)
    priors = parts["prior"].sum() if "prior" in parts.columns else None
    parts = parts.drop_nulls("contribution")  # a row may hold only the prior's share of the rest
    by_size = parts.sort(pl.col("contribution").abs(), descending=True, maintain_order=True)
    shown = by_size[: options.top].sort("contribution", descending=True, maintain_order=True)
    model.group.detail(
        f"The score is {score:.6g}; of {len(parts):,} contributions the largest {len(shown):,} "
        "are shown, and the last row holds the rest"
    )
    rest = shown.select(contribution=score - pl.col("contribution").sum())
    if priors is not None:
        rest = rest.with_columns(prior=priors - shown["prior"].sum())  # type: ignore[operator]
    table = pl.concat([shown, rest], how="diagonal")
    table = table if model.group.is_root else table.clear()
    if options.items is None:
        return table
    catalog = Catalog.read(model.group, options.items, reading, model.all_item_ids())
    catalog = replace(catalog, rows=np.append(catalog.rows, -1))  # for rows that are of no item
    numbers = places_among(model.all_item_ids(), table["item"])
    if "action" in table.columns:
        numbers[table["action"].ne_missing(model.primary).to_numpy()] = -1
    return catalog.beside(table, numbers)


def _the_user(model: Recommender, options: ExplainOptions, reading: ReadOptions) -> Queries:
    """Collective. The same one query on every rank."""
    if options.history is None and options.also is None:
        return Queries(np.array([_number_of(model.users, "user", options.user)], np.int32))
    sources = {
        name: {None: own} if _is_of_values(own) else own
        for name, own in named_sources(model.primary, options.history, options.also).items()
    }
    history = model.read_history(sources.pop(model.primary, None), sources, reading)
    model.show_history(history, reading)
    if (users := model.group.sum(len(history.users))) > 1:
        raise InputError(f"--history must be that of one user, and it has {users:,}")
    return Queries(history=next(own for own in model.group.gather_all(history) if len(own.users)))


def _is_of_values(history: Any) -> bool:
    """Whether it is {item: value}, and not {user: history}."""
    return isinstance(history, Mapping) and not any(
        isinstance(own, Collection) for own in history.values()
    )


def _number_of(ids: Ids, what: str, name: Any) -> int:
    """Collective. The global number of a user or an item that must be known."""
    if name is None:
        raise InputError(f"an explanation needs --{what}")
    (number,) = ids.numbers(id_series([name]))
    if number < 0:
        raise InputError(f"the model has no {what} {name}", option=what)
    return int(number)
