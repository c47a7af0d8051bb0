"""Histories as a query needs them: ids as text, with no model to number them."""

from collections.abc import Callable
from operator import itemgetter
from statistics import fmean

from alswr.data.lookup import picked
from alswr.data.options import Duplicates
from alswr.datasets.histories import Histories
from alswr.errors import InputError

UserEvents = dict[str, dict[str, float]]
"""One user's ids in each action, the latest first, with their values. No value is 0."""

_MERGES: dict[str, Callable[[list[float]], float]] = {"sum": sum, "mean": fmean}


def events_of(histories: Histories, row: int, duplicates: Duplicates | None) -> UserEvents:
    """Unless `duplicates` says otherwise, an id has its latest value."""
    found: UserEvents = {}
    merge = _MERGES.get(duplicates or "last", itemgetter(0))
    for name, (events, ids, _) in histories.actions.items():
        own = events.rows.block(row, row + 1)
        items = picked("item", ids, own.columns).to_list()
        values: dict[str, list[float]] = {}
        for item, value in zip(items[::-1], own.values[::-1].tolist(), strict=True):
            if value and duplicates == "error" and str(item) in values:
                raise InputError(f"user {histories.users[row]} has {item} twice; see --duplicates")
            if value:
                values.setdefault(str(item), []).append(value)
        found[name] = {item: total for item, own in values.items() if (total := merge(own))}
    return found
