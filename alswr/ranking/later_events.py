"""Users' stored histories, with the events added that their model does not hold yet."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from alswr.data.cells import holds, marked
from alswr.data.events import NO_TIMES, Events
from alswr.data.ids import Ids
from alswr.data.lookup import picked
from alswr.data.sparse import SparseRows
from alswr.datasets.histories import Histories, NamedEvents
from alswr.ranking.history import History
from alswr.ranking.recommender import Recommender


class LaterEvents(NamedTuple):
    """Each field has an entry for each event, in the order of their arrival."""

    users: np.ndarray
    """Places among the users who were asked for."""
    items: pl.Series
    values: np.ndarray
    times: np.ndarray
    actions: np.ndarray
    are_early: np.ndarray
    """Whether it arrived before the model was saved."""


def actions_of(model: Recommender) -> list[str]:
    """Those that an event may have, the primary one first."""
    return list(dict.fromkeys([model.primary, *model.secondary, *model.weighting.weights]))


def caught_up(
    model: Recommender, users: np.ndarray, later: LaterEvents
) -> tuple[np.ndarray, History] | None:
    """The places of the user numbers that have new events, and their whole histories.

    It is for a model in one process. None if no event is new.
    """
    numbers = np.full(len(later.users), -1, np.int32)
    actions = sorted(set(actions_of(model)).intersection(later.actions))
    for action in actions:
        own = np.flatnonzero(later.actions == action)
        numbers[own] = _numbers_if_new(model, action, users, later, own)
    new = np.flatnonzero(numbers >= 0)
    if not len(new):
        return None
    new = new[np.lexsort((later.times[new], later.users[new]))]
    places = np.unique(later.users[new])
    named = {}
    for action in actions:
        own = new[later.actions[new] == action]
        starts = np.append(later.users[own].searchsorted(places), len(own))
        rows = SparseRows(starts, np.arange(len(own), dtype=np.int32), later.values[own], len(own))
        ids = picked("id", _ids_of(model, action).local, numbers[own])
        named[action] = NamedEvents(Events(rows, later.times[own]), ids, True)
    given = model.weighting.histories(Histories(pl.Series(places), named))
    rule = "last" if model.duplicates == "error" else model.duplicates
    ids_by_action = {model.primary: model.items, **model.secondary}
    history = History.of(given, ids_by_action, rule, explicit=model.explicit)
    for action, stored in model.stored_events(users[places]).items():
        if (latest := model.weighting.latest) is not None:
            clocks = np.full(len(users), latest)
            np.maximum.at(clocks, later.users[new], later.times[new])
            ages = np.repeat(clocks[places] - latest, stored.rows.counts)
            faded = model.weighting.faded(stored.rows.values, ages)
            stored = replace(stored, rows=replace(stored.rows, values=faded))
        events = _joined(stored, history.events[action])
        history.put(model.group, action, events, rule, model.explicit)
    return places, history


def _numbers_if_new(
    model: Recommender, action: str, users: np.ndarray, later: LaterEvents, own: np.ndarray
) -> np.ndarray:
    """The items of one action's events, or -1 for one that the model holds or cannot use.

    It holds one that arrived before it was saved, if it has that pair of user and item, unless
    its training data ended before the event.
    """
    weights = model.weighting.weights
    items = later.items if len(own) == len(later.items) else picked("id", later.items, own)
    numbers = _ids_of(model, action).numbers(items)
    if not model.explicit:
        numbers[later.values[own] * weights.get(action, 1) == 0] = -1
    may_be_held = later.are_early[own] & (numbers >= 0)
    recent = model.interactions.recent
    if recent is not None and action in (model.primary, *model.weighting.hits):
        may_be_held &= later.times[own] <= recent.window[1] + 1  # seconds are stored as floats
    if not may_be_held.any():
        return numbers
    if action not in model.secondary:
        pairs = model.seen_by(users)
    elif stored := model.stored_events(users).get(action):
        pairs = marked(stored.rows.entry_rows(), stored.rows.columns, len(users), 0)
    else:
        return numbers
    numbers[may_be_held & holds(pairs, later.users[own], numbers)] = -1
    return numbers


def _ids_of(model: Recommender, action: str) -> Ids:
    return model.secondary.get(action, model.items)


def _joined(first: Events, second: Events) -> Events:
    """Each row of the one and then of the other, or in order of time if all events have one."""
    parts = first.rows, second.rows
    owners = np.concatenate([own.entry_rows() for own in parts])
    times = np.append(first.times, second.times)
    is_timed = len(times) == len(owners)
    order = np.lexsort((times, owners)) if is_timed else np.argsort(owners, kind="stable")
    columns = np.concatenate([own.columns for own in parts])[order]
    values = np.concatenate([own.values for own in parts])[order]
    rows = SparseRows(parts[0].starts + parts[1].starts, columns, values, parts[0].width)
    return Events(rows, times[order] if is_timed else NO_TIMES)
