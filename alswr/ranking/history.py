"""Fresh interactions, put in a model's item numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from alswr.data.building import Entries, assemble, collect_actions, merge_rows
from alswr.data.distributing import EntryBlock
from alswr.data.ids import Ids
from alswr.data.lookup import id_series
from alswr.data.options import Duplicates
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets

_NO_TIMES = np.zeros(0, np.int64)


@dataclass(frozen=True)
class History:
    """This rank's share of the users, with a row each in every action of the model."""

    users: pl.Series
    rows: dict[str, SparseRows]
    """Items that the model does not know are dropped."""
    recency: dict[str, np.ndarray]
    """For each entry, a number that is larger the later it came. Only if it was asked for."""

    def has_items(self) -> np.ndarray:
        before: Any = sum(rows.starts for rows in self.rows.values())
        return before[1:] > before[:-1]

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


@dataclass(frozen=True)
class HistoryReader:
    group: Group
    actions: Mapping[str, Ids]
    explicit: bool
    duplicates: Duplicates
    with_recency: bool

    def read(self, sources: Mapping[str, Any], reading: ReadOptions) -> History:
        """Collective. A source is an input, or a dict: {user: {item: value}} or {user: [item]}."""
        self._check_actions(sources)
        if are_by_user(sources):
            return self._from_dicts(sources)
        return self._from_inputs(sources, reading)

    def _check_actions(self, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in self.actions]:
            known = ", ".join(self.actions)
            raise InputError(f"the history has the action {unknown[0]!r}; the model knows {known}")

    def _check_values(self, has_values: bool) -> None:
        if self.explicit and not has_values:
            raise InputError("the model was trained on ratings, so a history needs ratings too")

    def _counts(self, columns: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        """Which entries count. Unless it is a rating, 0 is no interaction."""
        return columns >= 0 if self.explicit or values is None else (columns >= 0) & (values != 0)

    def _from_inputs(self, sources: Mapping[str, Any], reading: ReadOptions) -> History:
        """Users come in the order of their ids."""
        group = self.group
        inputs = {name: read_ratings(group, source, reading) for name, source in sources.items()}
        found = collect_actions(group, inputs)
        if not found:
            raise InputError("the history has no rows")
        self._check_actions(found)
        history = History(next(iter(found.values())).users.local, {}, {})
        for name, items in self.actions.items():
            rows = ages = SparseRows.empty(len(history.users), items.total)
            if name in found and (entries := self._renumbered(found[name], items)):
                if self.with_recency:
                    ages = assemble(group, _with_ages(group, entries), "last").by_user
                rows = assemble(group, entries, self.duplicates).by_user
            history.rows[name] = rows
            if self.with_recency:
                history.recency[name] = ages.values
        return history

    def _renumbered(self, entries: Entries, items: Ids) -> Entries | None:
        """The entries that count, in the model's numbers. None if no rank has any."""
        self._check_values("value" in entries.fields)
        numbers = self.group.allgatherv(items.numbers(entries.items.local))
        for block in entries.blocks:
            block.fields["column"] = numbers[block.fields["column"]]
            keep = self._counts(block.fields["column"], block.fields.get("value"))
            block.rows, block.fields = (
                block.rows[keep],
                {k: v[keep] for k, v in block.fields.items()},
            )
        total = self.group.sum(sum(len(block.rows) for block in entries.blocks))
        return replace(entries, items=items) if total else None

    def _from_dicts(self, sources: Mapping[str, Mapping]) -> History:
        """Users keep their order. Every rank is given the same dicts, and takes its share."""
        group = self.group
        keys, users = users_of_dicts(group, sources)
        history = History(users, {}, {})
        for name, items in self.actions.items():
            source = sources.get(name, {})
            with group.agreed():
                histories = [source.get(key, ()) for key in keys]
                starts, ids, values = flat_histories(histories)
                if self.explicit:
                    self._check_values(all(isinstance(h, Mapping) for h in histories if len(h)))
            rows = SparseRows(starts, items.numbers(ids), values, items.total)
            if not (keep := self._counts(rows.columns, values)).all():
                rows = rows.where(keep)
            if self.with_recency:
                order = np.arange(len(rows.columns), dtype=np.float32)
                ages = replace(rows, columns=rows.columns.copy(), values=order)
                history.recency[name] = merge_rows(group, ages, _NO_TIMES, "last")[0].values
            history.rows[name] = self._merged(rows)
        return history

    def _merged(self, rows: SparseRows) -> SparseRows:
        if len(rows) == self.group.size == 1:  # one row without repeats needs only a sort
            columns = rows.columns[order := rows.columns.argsort()]
            if not np.count_nonzero(columns[1:] == columns[:-1]):
                return SparseRows(rows.starts, columns, rows.values[order], rows.width)
        rows, repeat = merge_rows(self.group, rows, _NO_TIMES, self.duplicates)
        if self.duplicates == "error" and any(self.group.gather_all(repeat)):
            raise InputError("the history has a repeated pair, and --duplicates is error")
        return rows


def users_of_dicts(group: Group, sources: Mapping[str, Mapping]) -> tuple[list, pl.Series]:
    """This rank's share of the dicts' keys, and the same as ids."""
    keys = list(dict.fromkeys(chain(*sources.values())))
    users = id_series(keys)
    if len(keys) > 1 and users.n_unique() < len(keys):
        raise InputError(f"the history names user {users.filter(users.is_duplicated())[0]} twice")
    if group.size > 1:
        share = Partition.even(len(keys), group.rank, group.size)
        keys, users = keys[share.start : share.stop], users.slice(share.start, share.size)
    return keys, users


def flat_histories(histories: list) -> tuple[np.ndarray, pl.Series, np.ndarray]:
    """Where each user's entries start, and all the items and values."""
    kinds = set(map(type, histories))
    if not all(hasattr(k, "__len__") and not issubclass(k, str | bytes) for k in kinds):
        raise InputError("a history must be {user: {item: value}} or {user: [item, ...]}")
    starts = offsets(list(map(len, histories)))
    items = id_series(list(chain.from_iterable(histories)))
    if kinds <= {list, tuple}:
        return starts, items, np.ones(len(items), np.float32)
    given = (own.values() if isinstance(own, Mapping) else [1] * len(own) for own in histories)
    try:
        values = np.fromiter(chain.from_iterable(given), np.float64, len(items))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"a history's values must be numbers: {error}") from None
    if not (fits := np.abs(values) < 1e30).all():
        item = items[int(fits.argmin())]
        raise InputError(f"the history's value for item {item} is not a number below 1e30")
    return starts, items, values.astype(np.float32)


def are_by_user(sources: Mapping[str, Any]) -> bool:
    are_dicts = [_is_by_user(source) for source in sources.values()]
    if any(are_dicts) != all(are_dicts):
        raise InputError("give every action's history as a dict, or none of them")
    return all(are_dicts)


def _is_by_user(source: Any) -> bool:
    """A dict with the keys user and item is a table's columns, as for any other input."""
    return isinstance(source, Mapping) and not ("user" in source and "item" in source)


def _with_ages(group: Group, entries: Entries) -> Entries:
    """Entries whose values count back from the last time, or else from the last row.

    Counting back keeps float32 finest among the most recent.
    """
    if "time" in entries.fields:
        times = [block.fields["time"] for block in entries.blocks]
    else:
        sizes = [(block.order, len(block.rows)) for block in entries.blocks]
        orders, counts = zip(*sorted(chain(*group.gather_all(sizes))), strict=True)
        firsts = dict(zip(orders, offsets(counts), strict=False))
        times = [firsts[order] + np.arange(count) for order, count in sizes]
    last = max(chain(*group.gather_all([own.max() for own in times if len(own)])))
    blocks = [
        EntryBlock(
            block.order, block.rows, {**block.fields, "value": (own - last).astype(np.float32)}
        )
        for block, own in zip(entries.blocks, times, strict=True)
    ]
    return replace(entries, blocks=blocks, fields=entries.fields | {"value"})
