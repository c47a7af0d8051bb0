"""Reads the model and the items in a process of its own, whose crash or memory harms no worker."""

from collections.abc import Sequence
from typing import IO, Any, NamedTuple

from alswr.errors import AlswrError, InputError
from alswr.io.ratings import read_ratings
from alswr.parallel.group import Group
from alswr.ranking.catalog import Catalog
from alswr.ranking.later_events import actions_of
from alswr.serving.http import snapshot
from alswr.serving.http.event_log import EventLog
from alswr.serving.http.event_rows import past_rows
from alswr.serving.http.launching import Job
from alswr.serving.http.servable import Servable, read_model
from alswr.serving.http.warming import warm_up


class Loaded(NamedTuple):
    taken: list[str]
    """The sources whose new content is in the snapshot. With none, there is no snapshot."""
    refusals: Sequence[AlswrError]


def load(job: Job, changed: list[str], serving: IO[bytes] | None, into: IO[bytes]) -> Loaded:
    """Write a snapshot. What has not `changed`, or is refused, comes from the one `serving`."""
    group, refusals = Group(threads=job.threads), []
    old: Any = None if serving is None else snapshot.read(serving.fileno())
    choices = [changed] if old is None or len(changed) == 1 else [changed, ["model"], ["items"]]
    for names in choices:
        try:
            servable = _servable(group, job, names, old)
            if old is None and job.options.events is not None:
                _prepare_events(group, job, servable)
        except InputError as error:
            refusals.append(error)
            continue
        try:
            snapshot.write(servable, into)
        except OSError as error:
            return Loaded([], [InputError(f"cannot share the model's memory: {error.strerror}")])
        return Loaded(names, refusals[:1])
    return Loaded([], refusals[:1])


def _servable(group: Group, job: Job, names: list[str], old: Servable) -> Servable:
    model, written = read_model(group, job) if "model" in names else (old.model, old.written)
    catalog = None
    if "items" in job.sources:
        items = job.source("items") if "items" in names else old.catalog
        catalog = Catalog.read(group, items, job.reading, model.all_item_ids())
    warm_up(servable := Servable.of(model, written, catalog))
    return servable


def _prepare_events(group: Group, job: Job, servable: Servable) -> None:
    assert job.options.events is not None
    model = servable.model
    with EventLog.created(job.options.events) as events:
        if "past" not in job.sources:
            return
        if not events.is_empty():
            group.say(f"{job.options.events} already has events, so --past is not copied again")
            return
        batches = read_ratings(group, job.source("past"), job.reading, model.known())
        events.append(past_rows(batches, model.primary, keeps_actions=len(actions_of(model)) > 1))
