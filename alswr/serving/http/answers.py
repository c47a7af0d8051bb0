"""The answers of the other routes, and the rows that posted events become."""

import time
from contextlib import suppress

import numpy as np
import polars as pl

from alswr.data.lookup import id_series
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.models.explanation import explanation
from alswr.models.options import ExplainOptions
from alswr.neighbors.options import SimilarOptions
from alswr.ranking.later_events import actions_of, caught_up
from alswr.ranking.options import NeighborLimits, to_moment
from alswr.ranking.scorer import Queries
from alswr.serving.http.edition import Edition, as_json_types
from alswr.serving.http.event_log import EventLog, Row
from alswr.serving.http.listing import lists_for
from alswr.serving.http.requests import (
    Event,
    ExplainRequest,
    ListRequest,
    PredictRequest,
    SimilarRequest,
    id_text,
)


def similar(edition: Edition, events: EventLog | None, asked: SimilarRequest) -> bytes:
    options = SimilarOptions(
        id=asked.item, top=asked.top, threshold=asked.threshold, action=asked.action
    )
    are_items = edition.model.neighbor_ids(options) is edition.model.items
    details = edition.catalog if are_items else None
    limits = NeighborLimits(allow=asked.allow, deny=asked.deny, items=details)
    return _as_json(
        edition.model.related(options, limits, asked.rules(), ReadOptions()), "id", "neighbor"
    )


def predict(edition: Edition, events: EventLog | None, asked: PredictRequest) -> bytes:
    model, items = edition.model, id_series(asked.item)
    users = id_series([asked.user] * len(items))
    scores, known = model.estimates(model.users.numbers(users), model.items.numbers(items))
    columns = {"user": users, "item": items, "prediction": scores, "known": known}
    return _as_json(pl.DataFrame(columns))


def explain(edition: Edition, events: EventLog | None, asked: ExplainRequest) -> bytes:
    """Of the score in the user's present list, so with any events that the model lacks."""
    model, user, contributions = edition.model, id_text(asked.user), edition.model.contributions
    later = events.latest([user], edition.written) if events else None
    if later and (found := caught_up(model, model.users.numbers(id_series([user])), later)):
        fresh, user = Queries(history=found[1]), model.users.local[0]  # any known user will do

        def contributions(user: Queries, item: int) -> tuple[pl.DataFrame, float]:
            return model.contributions(fresh, item)

    options = ExplainOptions(user=user, item=asked.item, top=asked.top, items=edition.catalog)
    return _as_json(explanation(model, contributions, options, ReadOptions()), "item")


def rows_of(edition: Edition, events: list[Event]) -> list[Row]:
    """What the next training run would stop at is refused now."""
    model, now = edition.model, round(time.time(), 6)
    actions, rows = actions_of(model), []
    for number, event in enumerate(events):
        try:
            if (action := event.action or model.primary) not in actions:
                known = ", ".join(actions)
                raise InputError(f"the action {action!r:.60} is unknown; the model has {known}")
            if event.value is None and model.explicit and action == model.primary:
                raise InputError("the model was trained on ratings, so an event needs a value")
            moment = now if event.time is None else _seconds(event.time)
            value = 1.0 if event.value is None else event.value
            rows.append(Row(id_text(event.user), id_text(event.item), value, moment, action, now))
        except InputError as error:
            raise InputError(f"event {number}: {error.message}") from None
    return rows


def warm_up(edition: Edition) -> None:
    """Prepare the model's tables and load the kernels, so that no request waits for that."""
    model = edition.model
    users = model.users.local.head(8).cast(pl.String).to_list()
    item = str(model.all_item_ids()[int(np.argmax(model.popularity()))])
    stored = [ListRequest(user=user) for user in users]
    fresh = [
        ListRequest(history={item: 1.0}, allow=[item]),
        *[ListRequest(history={item: 1.0})] * 7,
    ]
    for requests in (stored[:1], stored):
        lists_for(edition, None, requests)
    with suppress(InputError):  # not every kind takes histories
        for requests in (fresh[:1], fresh, [ListRequest(history=[])]):
            lists_for(edition, None, requests)
    with suppress(InputError):  # or has neighbours
        similar(edition, None, SimilarRequest(item=item))


def _seconds(given: float | str) -> float:
    seconds = to_moment("time", given).timestamp() if isinstance(given, str) else given
    if not 0 <= seconds < 1e10:
        raise InputError("its time is not from 1970 to 2286")
    return seconds


def _as_json(table: pl.DataFrame, *ids: str) -> bytes:
    table = as_json_types(table.cast(dict.fromkeys(ids, pl.String)))
    return b'{"items":%b}' % table.write_json().encode()
