"""Histories as a query needs them: ids as text, with no model to number them."""

from alswr.data.lookup import picked
from alswr.datasets.histories import Histories

UserEvents = dict[str, dict[str, float]]
"""One user's ids in each action, the latest first, with their values. No value is 0."""


def events_of(histories: Histories, row: int) -> UserEvents:
    found: UserEvents = {}
    for name, (events, ids, _) in histories.actions.items():
        own, found[name] = events.rows.block(row, row + 1), {}
        items = picked("item", ids, own.columns).to_list()
        for item, value in zip(items[::-1], own.values[::-1].tolist(), strict=True):
            if value:
                found[name].setdefault(str(item), value)
    return found
