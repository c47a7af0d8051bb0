"""The lists of all requests that arrive together, which share one scorer and one pass."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from alswr.data.cells import marked, with_cells
from alswr.data.lookup import id_series
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.models.base import Model
from alswr.ranking.catalog import allowed_by_rules
from alswr.ranking.history import History
from alswr.ranking.later_events import caught_up
from alswr.ranking.options import ListRules
from alswr.ranking.reordering import FinishedLists, Limits
from alswr.ranking.scorer import Queries
from alswr.serving.http.event_log import EventLog
from alswr.serving.http.requests import ListRequest, typed_ids
from alswr.serving.http.servable import Servable

_PLAIN_READING = ReadOptions()


class Asked(NamedTuple):
    """Requests of the same `shape` are ranked in one call."""

    shape: tuple[int, int, bool, bool]
    place: int
    rules: ListRules
    request: ListRequest


class Users(NamedTuple):
    """Each field but `queries` has a row for each request."""

    asked: list[Asked]
    queries: Queries
    known: np.ndarray
    seen: SparseRows


def lists_for(
    servable: Servable, events: EventLog | None, requests: Sequence[ListRequest]
) -> list[bytes]:
    """A body for each request."""
    asked = []
    for place, own in enumerate(requests):
        rules = own.rules()
        shape = id(rules), own.top, own.include_seen, own.allow is None
        asked.append(Asked(shape, place, rules, own))
    asked.sort()
    groups: list[Users] = []
    if named := [own for own in asked if own.request.user is not None]:
        groups += _named(servable, events, named)
    if fresh := [own for own in asked if own.request.user is None]:
        groups.append(_fresh(servable.model, fresh))
    bodies = servable.as_json([lists for users in groups for lists in _ranked(servable, users)])
    places = [own.place for users in groups for own in users.asked]
    return [body for _, body in sorted(zip(places, bodies, strict=True))]


def _named(servable: Servable, events: EventLog | None, asked: list[Asked]) -> Iterator[Users]:
    """Those with events that the model lacks, and then the others."""
    model = servable.model
    ids: list[Any] = [own.request.user for own in asked]
    numbers = model.users.numbers(id_series(typed_ids(ids)))
    later = events.latest(ids, servable.written) if events else None
    if later is not None and (found := caught_up(model, numbers, later)) is not None:
        places, history = found
        rows = history.rows[model.primary]
        seen = with_cells(model.seen_by(numbers[places]), rows.entry_rows(), rows.columns)
        yield _with_history([asked[place] for place in places], history, seen)
        others = np.delete(np.arange(len(asked)), places)
        asked, numbers = [asked[place] for place in others], numbers[others]
    if asked:
        known = numbers >= 0
        yield Users(asked, Queries(numbers[known]), known, model.seen_by(numbers))


def _fresh(model: Model, asked: list[Asked]) -> Users:
    actions: dict[str, dict[int, Any]] = {model.primary: {}}
    for row, own in enumerate(asked):
        actions[model.primary][row] = own.request.history
        for name, events in (own.request.also or {}).items():
            if name == model.primary and own.request.history:
                raise InputError(f"the action {name!r} is given both as history and in also")
            actions.setdefault(name, {})[row] = events
    history = model.read_history(actions.pop(model.primary), actions, _PLAIN_READING)
    return _with_history(asked, history, history.rows[model.primary])


def _with_history(asked: list[Asked], history: History, seen: SparseRows) -> Users:
    known = history.has_items()
    queries = Queries(history=history if known.all() else history.where(known))
    return Users(asked, queries, known, seen)


def _ranked(servable: Servable, users: Users) -> Iterator[FinishedLists]:
    model, first = servable.model, 0
    ranker = model.ranker(users.queries, users.known)
    for _, run in itertools.groupby(users.asked, lambda own: own.shape):
        alike = list(run)
        one, last = alike[0].request, first + len(alike)
        ruling = allowed_by_rules(model.group, servable.catalog, alike[0].rules)
        left_out, only = users.seen.block(first, last), None
        if one.include_seen:
            left_out = SparseRows.empty(len(alike), left_out.width)
        if any(denied := [own.request.deny for own in alike]):
            left_out = with_cells(left_out, *_cells(model, denied))
        if one.allow is not None:
            cells = _cells(model, [own.request.allow for own in alike])
            only = marked(*cells, len(alike), left_out.width)
        top = min(one.top, left_out.width)
        yield ranker.lists(
            first, Limits(top, left_out, ruling.allowed, only, ruling.boosts, ruling.quotas)
        )
        first = last


def _cells(model: Model, lists: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and item numbers of a list of ids for each row."""
    lists = [own or [] for own in lists]
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    items = model.items.numbers(id_series(list(itertools.chain.from_iterable(lists))))
    return rows[items >= 0], items[items >= 0]
