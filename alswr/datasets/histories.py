"""Fresh histories as callers give them: tables, dicts or lists. No model is needed to read them."""

from collections.abc import Mapping
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from alswr.data.events import NO_TIMES, Events
from alswr.data.lookup import id_series
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import load_dataset, named_sources
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.columns.names import role_of
from alswr.io.options import ReadOptions
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets


class NamedEvents(NamedTuple):
    """One action's events, whose columns are places in `ids`."""

    events: Events
    ids: pl.Series
    has_values: bool


class Histories(NamedTuple):
    """This rank's share of the users. Each has a row of events in every action that was given."""

    users: pl.Series
    actions: dict[str, NamedEvents]


def read_histories(
    group: Group,
    primary: str,
    history: Any,
    also: Any,
    reading: ReadOptions,
    known: Known = Known(),
) -> Histories:
    """Collective. Users of tables come in the order of their ids, and those of dicts in their own.

    A history may be {user: {item: value}} or {user: [item]}. Without the outer dict it is that of
    one user, who has no name. With no history at all, that user has no events.
    """
    sources = named_sources(primary, history, also)
    by_user = {name: _by_user(source) for name, source in sources.items()}
    if None not in by_user.values():
        return _from_dicts(group, by_user or {primary: {None: ()}})
    if any(own is not None for own in by_user.values()):
        raise InputError("give every action's history as a dict, or none of them")
    if isinstance(history, list) and history and "item" in known.ids:
        _refuse_items_with_values(history, known)
    dataset = load_dataset(
        group, history, reading, primary=primary, also=also, needs_primary=False, known=known
    )
    actions = {
        name: NamedEvents(
            dataset.events(name), dataset.items(name).gathered(), dataset.has_values(name)
        )
        for name in dataset.actions
    }
    return Histories(dataset.users.as_given(dataset.users.local), actions)


def _refuse_items_with_values(rows: list, known: Known) -> None:
    """Collective. Pairs are a user and an item, so values must not pass for users."""
    head = rows[:100]
    if all(isinstance(row, tuple) and len(row) == 2 and isinstance(row[1], Real) for row in head):
        first, second = (
            known.ids["item"](pl.Series(list(map(str, own)))) >= 0
            for own in zip(*head, strict=True)
        )
        if first.any() and not second.any():
            raise InputError(
                "a history's pairs must be (user, item); give values as {user: {item: value}}"
            )


def _by_user(source: Any) -> Mapping | None:
    """The source as a dict of users' histories, or None if it is a table."""
    if isinstance(source, Mapping):
        if "user" in source and "item" in source:  # a table's columns, as for any other input
            return None
        if isinstance(next(iter(source.values()), ()), float):
            return {None: source}
        return {user: _unlabelled(own) for user, own in source.items()}
    if isinstance(source, list | tuple | set | range):
        return (
            None if any(isinstance(row, list | tuple | dict) for row in source) else {None: source}
        )
    return {None: _unlabelled(source)} if len(getattr(source, "shape", ())) == 1 else None


def _unlabelled(history: Any) -> Any:
    """A pandas Series as {item: value}, or as [item] if its labels only number a table's rows."""
    if type(history) in (dict, list) or not hasattr(history, "iloc"):
        return history
    if history.ndim != 1:
        raise InputError("give one table of all users' histories, not a table for each user")
    labels, cells = history.index, history.tolist()
    roles = role_of(str(labels.name)), role_of(str(history.name))
    is_numbered = labels.name is None and labels.tolist() == list(range(len(labels)))
    if roles[1] == "item" or history.dtype.kind not in "biuf":
        return cells
    if (
        "item" in roles
        or "value" in roles
        or history.dtype.kind == "f"
        or labels.dtype.kind not in "iu"
    ):
        if not labels.is_unique:
            raise InputError(f"a history's Series has item {labels[labels.duplicated()][0]} twice")
        return dict(zip(labels.tolist(), cells, strict=True))
    if is_numbered:
        return cells
    raise InputError(
        "a Series of integers could hold items, or the values of the items in its index; "
        "give its to_list() or its to_dict()"
    )


def _from_dicts(group: Group, sources: Mapping[str, Any]) -> Histories:
    """Collective. Every rank is given the same dicts, and takes its share of the users."""
    keys = list(dict.fromkeys(chain(*sources.values())))
    users = pl.Series("id", keys, pl.String) if keys == [None] else id_series(keys)
    if len(keys) > 1 and users.n_unique() < len(keys):
        raise InputError(f"the history names user {users.filter(users.is_duplicated())[0]} twice")
    if group.size > 1:
        share = group.share(len(keys))
        keys, users = keys[share.own], users.slice(share.start, share.size)
    with group.agreed():
        actions = {
            name: _named_events([source.get(key, ()) for key in keys])
            for name, source in sources.items()
        }
    return Histories(users, actions)


def _named_events(histories: list) -> NamedEvents:
    kinds = set(map(type, histories))
    if not all(hasattr(k, "__len__") and not issubclass(k, str | bytes) for k in kinds):
        raise InputError("a history must be {user: {item: value}} or {user: [item, ...]}")
    starts = offsets(list(map(len, histories)))
    ids = id_series(list(chain.from_iterable(histories)))
    values = np.ones(len(ids), np.float32) if kinds <= {list, tuple} else _values(histories, ids)
    rows = SparseRows(starts, np.arange(len(ids), dtype=np.int32), values, len(ids))
    has_values = kinds == {dict} or all(isinstance(own, Mapping) for own in histories if len(own))
    return NamedEvents(Events(rows, NO_TIMES), ids, has_values)


def _values(histories: list, ids: pl.Series) -> np.ndarray:
    given = (own.values() if isinstance(own, Mapping) else [1] * len(own) for own in histories)
    try:
        values = np.fromiter(chain.from_iterable(given), np.float64, len(ids))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"a history's values must be numbers: {error}") from None
    if not (fits := np.abs(values) < 1e30).all():
        item = ids[int(fits.argmin())]
        raise InputError(f"the history's value for item {item} is not a number below 1e30")
    return values.astype(np.float32)
