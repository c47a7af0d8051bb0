"""The rows of the event log, from posted events and from --past."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from alswr.data.batch import TICKS_PER_SECOND, Batch
from alswr.errors import InputError
from alswr.models.base import Model
from alswr.ranking.later_events import actions_of
from alswr.ranking.options import to_moment
from alswr.serving.http.event_log import Row
from alswr.serving.http.requests import (
    Event,
    id_text,
)


def posted_rows(model: Model, events: list[Event]) -> list[Row]:
    """What the next training run would stop at is refused now."""
    actions, now, rows = actions_of(model), round(time.time(), 6), []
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


def _seconds(given: float | str) -> float:
    seconds = to_moment("time", given).timestamp() if isinstance(given, str) else given
    if not 0 <= seconds < 1e10:
        raise InputError("its time is not from 1970 to 2286")
    return seconds


def past_rows(batches: Iterable[Batch], action: str, *, keeps_actions: bool) -> Iterator[Any]:
    """Rows for `append`. Those without a time get the present one."""
    now = round(time.time()) * TICKS_PER_SECOND
    for batch in sorted(batches, key=lambda own: own.order):
        usual = {"value": 1.0, "time": now, "action": action}
        rows = batch.rows if keeps_actions else batch.rows.drop("action", strict=False)
        rows = rows.with_columns(
            **{k: pl.lit(v) for k, v in usual.items() if k not in rows.columns}
        )
        yield from rows.select(
            pl.col("user", "item").cast(pl.String),
            "value",
            pl.col("time") / TICKS_PER_SECOND,
            "action",
            received=None,
        ).iter_rows()
