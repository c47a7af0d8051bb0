from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from alswr.data.batch import Batch
from alswr.data.building import build_matrices
from alswr.data.matrix import Matrix
from alswr.datasets.origin import origin_of
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.io.tables import read_items
from alswr.models.cooccurrence.attributes import attribute_events
from alswr.models.cooccurrence.indicators import ActionHistory, find_indicators
from alswr.models.cooccurrence.model import CooccurrenceModel
from alswr.models.cooccurrence.options import ActionOptions, CooccurOptions
from alswr.parallel.group import Group
from alswr.parallel.world import join
from alswr.ranking.history import named_sources
from alswr.settings import from_keywords

_MOST_ACTIONS = 100


def cooccur(
    data: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> CooccurrenceModel:
    """Find each item's indicators in a path, a table or a SciPy sparse matrix.

    The options are those of `alswr cooccur`, such as top=100 or also={"view": views}. Under `comm`
    the call is collective.
    """
    settings = from_keywords(options, ReadOptions, ActionOptions, CooccurOptions)
    return cooccur_model(join(comm, threads), data, *settings)


def cooccur_model(
    group: Group, data: Any, reading: ReadOptions, actions: ActionOptions, options: CooccurOptions
) -> CooccurrenceModel:
    """Collective."""
    if reading.action_col is not None and actions.primary is None:
        raise InputError("--action-col needs --primary, the action to recommend, such as buy")
    name = CooccurrenceModel.primary if actions.primary is None else str(actions.primary)
    details = None if actions.items is None else read_items(group, actions.items, reading)
    sources = named_sources(name, data, actions.also)
    matrices = _read_actions(group, sources, reading)
    events = {name: ActionHistory(own.items, own.by_user) for name, own in matrices.items()}
    for column in actions.attribute or ():
        assert details is not None
        if column in events:
            raise InputError(f"--attribute {column} is already the name of an action")
        events[column] = attribute_events(group, events[name], details, column)
    weights = actions.weights()
    if unknown := sorted(weights.keys() - events.keys()):
        raise InputError(f"--weight names {unknown[0]!r}; the actions are {', '.join(events)}")
    users = matrices[name].users
    found = find_indicators(group, users, events, options)
    model = CooccurrenceModel(users, found, options, weights, matrices[name].summary)
    model.origin = origin_of(sources.values(), reading)
    return model


def _read_actions(group: Group, sources: dict[str, Any], reading: ReadOptions) -> dict[str, Matrix]:
    """Collective. The first source is the primary one, and so is the first matrix."""
    primary = next(iter(sources))
    single = replace(reading, action_col=None)
    batches = {name: read_ratings(group, source, single) for name, source in sources.items()}
    if reading.action_col is not None:
        log = read_ratings(group, sources[primary], reading)
        batches[primary] = _checked_log(group, log, sources.keys() - {primary})
    matrices = build_matrices(group, batches, reading.duplicates or "last")
    if primary not in matrices:
        raise InputError(f"no row has the action {primary!r}; there are {', '.join(matrices)}")
    matrices = {primary: matrices[primary], **matrices}
    for name, matrix in matrices.items():
        summary = matrix.summary
        merged = f" ({summary.duplicates:,} repeats merged)" if summary.duplicates else ""
        group.say(f"{name}: {summary.ratings:,} events{merged} of {summary.items:,} ids")
    group.say(f"{matrices[primary].users.total:,} users")
    return matrices


def _checked_log(group: Group, batches: Iterable[Batch], taken: set[str]) -> Iterator[Batch]:
    """Collective. A wrong --action-col must not make a matrix for each of its many values."""
    names: set[str] = set()
    for batch in batches:
        if len(names) <= _MOST_ACTIONS:
            names.update(batch.rows["action"].unique().head(_MOST_ACTIONS + 1))
        if len(names) <= _MOST_ACTIONS:
            yield batch
    names = names.union(*group.gather_all(names))
    if len(names) > _MOST_ACTIONS:
        raise InputError(
            f"--action-col holds more than the limit of {_MOST_ACTIONS} actions; "
            "is it the right column?"
        )
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"--action-col holds both {other!r} and {name!r}; spell one action alike in every "
                "row, or give two actions names that differ in more than letter case"
            )
    if both := names & taken:
        raise InputError(f"--also {min(both)} is already an action in --action-col")
