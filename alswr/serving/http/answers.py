"""The answers of /similar, /predict and /explain."""

import polars as pl

from alswr.data.lookup import id_series
from alswr.io.options import ReadOptions
from alswr.models.explanation import explanation
from alswr.models.options import ExplainOptions
from alswr.neighbors.options import SimilarOptions
from alswr.ranking.later_events import caught_up
from alswr.ranking.options import NeighborLimits
from alswr.ranking.scorer import Queries
from alswr.serving.http.event_log import EventLog
from alswr.serving.http.requests import (
    ExplainRequest,
    PredictRequest,
    SimilarRequest,
    id_text,
)
from alswr.serving.http.servable import Servable, as_json_types


def similar(servable: Servable, events: EventLog | None, asked: SimilarRequest) -> bytes:
    options = SimilarOptions(
        id=asked.item, top=asked.top, threshold=asked.threshold, action=asked.action
    )
    are_items = servable.model.neighbor_ids(options) is servable.model.items
    details = servable.catalog if are_items else None
    limits = NeighborLimits(allow=asked.allow, deny=asked.deny, items=details)
    return _as_json(
        servable.model.related(options, limits, asked.rules(), ReadOptions()), "id", "neighbor"
    )


def predict(servable: Servable, events: EventLog | None, asked: PredictRequest) -> bytes:
    model, items = servable.model, id_series(asked.item)
    users = id_series([asked.user] * len(items))
    scores, known = model.estimates(model.users.numbers(users), model.items.numbers(items))
    columns = {"user": users, "item": items, "prediction": scores, "known": known}
    return _as_json(pl.DataFrame(columns))


def explain(servable: Servable, events: EventLog | None, asked: ExplainRequest) -> bytes:
    """Of the score in the user's present list, so with any events that the model lacks."""
    model, user, contributions = servable.model, id_text(asked.user), servable.model.contributions
    later = events.latest([user], servable.written) if events else None
    if later and (found := caught_up(model, model.users.numbers(id_series([user])), later)):
        fresh, user = Queries(history=found[1]), model.users.local[0]  # any known user will do

        def contributions(user: Queries, item: int) -> tuple[pl.DataFrame, float]:
            return model.contributions(fresh, item)

    options = ExplainOptions(user=user, item=asked.item, top=asked.top, items=servable.catalog)
    return _as_json(explanation(model, contributions, options, ReadOptions()), "item")


def _as_json(table: pl.DataFrame, *ids: str) -> bytes:
    table = as_json_types(table.cast(dict.fromkeys(ids, pl.String)))
    return b'{"items":%b}' % table.write_json().encode()
