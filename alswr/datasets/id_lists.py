"""The ids that an option names: one, several, or a file of them."""

import os
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from alswr.data.lookup import id_series
from alswr.errors import InputError
from alswr.inputs import Part
from alswr.io.columns.choice import Known
from alswr.io.columns.names import role_of
from alswr.io.lists import read_list
from alswr.io.options import ReadOptions
from alswr.io.places import PlaceNotFoundError
from alswr.parallel.group import Group
from alswr.settings import as_list


def asked_ids(
    group: Group,
    single: Any,
    listed: Any = None,
    reading: ReadOptions = ReadOptions(),
    known: Known = Known(),
) -> pl.Series:
    """Collective. The ids of a repeatable option, then those of --users, on every rank."""
    parts = []
    if single is not None:
        parts.append(id_series(as_list(single)))
    if listed is not None:
        table = id_table(group, listed, "users", reading, known)
        if "id" not in table.columns:
            raise InputError("--users takes one id a line, not pairs")
        parts.append(table.to_series())
    return parts[0] if len(parts) == 1 else pl.concat([part.cast(pl.String) for part in parts])


def id_table(
    group: Group,
    data: Any,
    name: str,
    reading: ReadOptions = ReadOptions(),
    known: Known = Known(),
    shrink: Callable[[pl.DataFrame], pl.DataFrame] = lambda pairs: pairs.cast(pl.String),
) -> pl.DataFrame:
    """Collective. The option of that name, from a table, a list or {user: [item]}.

    A list of ids is a column `id`, whole on every rank. Of pairs each rank gets some, as what
    `shrink` makes of bounded frames of `user` and `item`.
    """
    if (table := _from_python(data)) is not None:
        return table if "id" in table.columns else shrink(table[group.rank :: group.size])
    try:
        has_pairs, mine = read_list(group, data, name, reading, known, shrink)
    except PlaceNotFoundError as error:
        if not isinstance(data, str) or "/" in data:
            raise
        remedy = "--user names one user" if name == "users" else "in Python, ids go in a list"
        message = f"{error.message}; a text for --{name} is a path, and {remedy}"
        raise error.with_message(message) from None
    if has_pairs:
        none = pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64})
        return pl.concat([shrink(none), *mine.values()])
    frames = {order: own for theirs in group.gather_all(mine) for order, own in theirs.items()}
    return pl.concat([pl.DataFrame(schema={"id": pl.String}), *(frames[n] for n in sorted(frames))])


def _from_python(data: Any) -> pl.DataFrame | None:
    """None for a table, whose reader would cost more than scoring one user does."""
    if isinstance(data, Mapping):
        if data and all(isinstance(key, str) and (role_of(key) or key == "id") for key in data):
            return None
        users, lists = id_series(list(data)), list(map(as_list, data.values()))
        rows = np.repeat(np.arange(len(users)), list(map(len, lists)))
        return pl.DataFrame({"user": users.gather(rows), "item": id_series(list(chain(*lists)))})
    if hasattr(data, "columns") or isinstance(data, str | os.PathLike | Part):
        return None
    entries = data.tolist() if hasattr(data, "tolist") else data
    is_many = isinstance(entries, Iterable) and not isinstance(entries, bytes)
    entries = list(entries) if is_many else [entries]
    if entries and all(isinstance(entry, list | tuple) and len(entry) == 2 for entry in entries):
        users, items = map(id_series, zip(*entries, strict=True))
        return pl.DataFrame({"user": users, "item": items})
    return id_series(entries).to_frame()
