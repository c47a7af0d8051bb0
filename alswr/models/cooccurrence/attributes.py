"""An attribute of items as an action: a user has every genre that any of their items has."""

from dataclasses import replace

import numpy as np
import polars as pl

from alswr.data.cells import marked
from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.ids import Ids, as_integers, number_ids, positions
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.models.cooccurrence.indicators import ActionHistory
from alswr.models.cooccurrence.votes import rows_used_by
from alswr.parallel.group import Group
from alswr.ranking.details import attribute_values


def attribute_events(
    group: Group, primary: ActionHistory, details: pl.DataFrame, name: str
) -> ActionHistory:
    """Collective. `details` is whole on every rank, with the ids in its column `item`."""
    if name not in details.columns[1:]:
        raise InputError(f"--items has no column {name!r}; it has {', '.join(details.columns[1:])}")
    items = primary.ids.local
    listed = as_integers(details["item"]) if items.dtype == pl.Int64 else details["item"]
    rows, values = attribute_values(details[name])
    pairs = pl.DataFrame({"row": positions(items, listed)[rows.to_numpy()], "value": values})
    pairs = pairs.filter(pl.col("row") >= 0)
    if not group.sum(len(pairs)):
        raise InputError(f"--items gives no {name} for any item of the input; do their ids match?")
    ids, numbers = number_ids(group, pairs["value"], np.ones(len(pairs)))
    of_items = marked(pairs["row"].to_numpy(), numbers, len(items), ids.total)
    return ActionHistory(ids, attributes_of(primary.ids, primary.history, of_items), of_items)


def attributes_of(items: Ids, history: SparseRows, of_items: SparseRows) -> SparseRows:
    """Collective. Ones for the values that the liked items of each row have."""
    liked, values = rows_used_by(items, history.where(history.values > 0), of_items)
    found = from_scipy(to_scipy(liked) @ to_scipy(values))
    return replace(found, values=np.ones_like(found.values))
