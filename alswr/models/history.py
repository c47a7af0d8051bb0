"""Fresh interactions, put in a model's item numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from alswr.data.building import Entries, _by_action, _collect, assemble
from alswr.data.distributing import Piece
from alswr.data.ids import Ids, number_ids
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.ratings import read_ratings
from alswr.models.lookup import id_series
from alswr.options.reading import Duplicates, ReadOptions
from alswr.parallel.group import Group


@dataclass(frozen=True)
class History:
    """This rank's share of the users, with a row each in every action of the model."""

    users: pl.Series
    rows: dict[str, SparseRows]
    """Items that the model does not know are dropped."""
    recency: dict[str, np.ndarray]
    """For each entry, a number that is larger the later it came. Only if it was asked for."""

    def is_empty(self) -> np.ndarray:
        return ~np.any([rows.counts for rows in self.rows.values()], axis=0)

    def where(self, keep: np.ndarray) -> "History":
        """Without some users whose rows are all empty."""
        ends = np.append(True, keep)
        rows = {name: replace(own, starts=own.starts[ends]) for name, own in self.rows.items()}
        return History(self.users.filter(keep), rows, self.recency)


def named_sources(primary: str, history: Any, also: Any) -> dict[str, Any]:
    """Each action's input. `also` is a dict, or NAME=INPUT texts."""
    sources = {} if history is None else {primary: history}
    pairs = also.items() if isinstance(also, Mapping) else [also] if isinstance(also, str) else also
    for pair in pairs or ():
        name, source = pair.partition("=")[::2] if isinstance(pair, str) else pair
        if name in sources or (isinstance(source, str) and not source):
            raise InputError(f"--also must be NAME=INPUT, once for each action, not {name!r}")
        sources[name] = source
    return sources


def read_history(
    group: Group,
    sources: Mapping[str, Any],
    reading: ReadOptions,
    actions: Mapping[str, Ids],
    *,
    explicit: bool,
    duplicates: Duplicates,
    with_recency: bool,
) -> History:
    """Collective. A source is an input, or a dict of {user: {item: value}} or {user: [item]}."""
    _check_actions(sources, actions)
    if all(isinstance(source, Mapping) for source in sources.values()):
        users, found = _from_dicts(group, sources, actions)
    else:
        users, found = _from_inputs(group, sources, reading, actions)
    nothing = Entries(users, users, [], frozenset({"column", "value"}))
    rows, recency = {}, {}
    for name, items in actions.items():
        entries = replace(found.get(name, nothing), items=items)
        if explicit and "value" not in entries.fields:
            raise InputError("the model was trained on ratings, so a history needs ratings too")
        entries.pieces = [_known(piece, explicit) for piece in entries.pieces]
        if with_recency:
            recency[name] = _merged(group, _with_ages(group, entries), "last").values
        rows[name] = _merged(group, entries, reading.duplicates or duplicates)
    return History(users.local, rows, recency)


def _merged(group: Group, entries: Entries, duplicates: Duplicates) -> SparseRows:
    if not group.sum(sum(len(piece.rows) for piece in entries.pieces)):
        return SparseRows.empty(len(entries.users.local), entries.items.total)
    return assemble(group, entries, duplicates).by_user


def _check_actions(names: Iterable[str], actions: Mapping[str, Ids]) -> None:
    if unknown := sorted(set(names) - set(actions)):
        raise InputError(
            f"the history has the action {unknown[0]!r}; the model knows {', '.join(actions)}"
        )


def _from_inputs(
    group: Group, sources: Mapping[str, Any], reading: ReadOptions, actions: Mapping[str, Ids]
) -> tuple[Ids, dict[str, Entries]]:
    if any(isinstance(source, Mapping) for source in sources.values()):
        raise InputError("give every action's history as a dict, or none of them")
    inputs = {name: read_ratings(group, source, reading) for name, source in sources.items()}
    found = _collect(group, (part for name in inputs for part in _by_action(name, inputs[name])))
    if not found:
        raise InputError("the history has no rows")
    _check_actions(found, actions)
    for name, entries in found.items():
        numbers = group.allgatherv(actions[name].numbers(entries.items.local))
        for piece in entries.pieces:
            piece.fields["column"] = numbers[piece.fields["column"]]
    return next(iter(found.values())).users, found


def _from_dicts(
    group: Group, sources: Mapping[str, Mapping], actions: Mapping[str, Ids]
) -> tuple[Ids, dict[str, Entries]]:
    """All ranks are given the same dicts, so only the root reads them."""
    with group.agreed():
        flat = {name: _flat(source if group.is_root else {}) for name, source in sources.items()}
        names = id_series(list(chain(*sources.values())) if group.is_root else [])
    counts = np.concatenate([own[0] for own in flat.values()])
    users, numbers = number_ids(group, names, counts)
    found = {}
    for name, (counts, items, values) in flat.items():
        rows, numbers = np.repeat(numbers[: len(counts)], counts), numbers[len(counts) :]
        fields = {"column": actions[name].numbers(items)}
        if group.broadcast(values is not None):
            fields["value"] = np.zeros(0, np.float32) if values is None else values
        found[name] = Entries(users, actions[name], [Piece((0,), rows, fields)], frozenset(fields))
    return users, found


def _flat(source: Mapping) -> tuple[np.ndarray, pl.Series, np.ndarray | None]:
    """Each user's number of entries, then all the items, and their values if there are any."""
    histories = source.values()
    if not all(isinstance(own, Iterable) and not isinstance(own, str | bytes) for own in histories):
        raise InputError("a history must be {user: {item: value}} or {user: [item, ...]}")
    counts = np.fromiter(map(len, histories), np.int64, len(source))
    items = id_series(list(chain.from_iterable(histories)))
    valued = {isinstance(own, Mapping) for own in histories if len(own)}
    if len(valued) > 1:
        raise InputError("a history must give values for all its users, or for none")
    if valued == {False}:
        return counts, items, None
    given = chain.from_iterable(own.values() for own in histories if len(own))
    try:
        with np.errstate(over="ignore"):
            values = np.fromiter(given, np.float32, len(items))
    except (TypeError, ValueError) as error:
        raise InputError(f"a history's values must be numbers: {error}") from None
    if not np.isfinite(values).all():
        item = items[int(np.isfinite(values).argmin())]
        raise InputError(f"the history's value for item {item} is not a finite number")
    return counts, items, values


def _known(piece: Piece, explicit: bool) -> Piece:
    keep = piece.fields["column"] >= 0
    if not explicit and "value" in piece.fields:
        keep &= piece.fields["value"] != 0
    return Piece(piece.order, piece.rows[keep], {k: v[keep] for k, v in piece.fields.items()})


def _with_ages(group: Group, entries: Entries) -> Entries:
    """Entries whose values count back from the last time, or else from the last row.

    Counting back keeps float32 finest among the most recent.
    """
    if "time" in entries.fields:
        times = [piece.fields["time"] for piece in entries.pieces]
    else:
        sizes = dict(
            sorted(chain(*group.gather_all([(p.order, len(p.rows)) for p in entries.pieces])))
        )
        ends = dict(zip(sizes, np.cumsum(list(sizes.values())), strict=True))
        times = [np.arange(ends[p.order] - len(p.rows), ends[p.order]) for p in entries.pieces]
    last = max(chain([0], *group.gather_all([own.max() for own in times if len(own)])))
    pieces = [
        Piece(p.order, p.rows, {**p.fields, "value": (own - last).astype(np.float32)})
        for p, own in zip(entries.pieces, times, strict=True)
    ]
    return replace(entries, pieces=pieces, fields=entries.fields | {"value"})
