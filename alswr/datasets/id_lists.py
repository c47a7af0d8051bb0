"""The ids that an option names: one, several, or a file of them."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from alswr.data.lookup import id_series
from alswr.errors import InputError
from alswr.io.tables import read_id_list
from alswr.parallel.group import Group
from alswr.settings import as_list


def asked_ids(group: Group, single: Any, listed: Any = None) -> pl.Series:
    """Collective. The ids of a repeatable option, then those of a file or list, on every rank."""
    parts = []
    if single is not None:
        parts.append(id_series(as_list(single)))
    if listed is not None:
        table = id_table(group, listed)
        if "id" not in table.columns:
            raise InputError("--users takes one id a line, not pairs")
        parts.append(table.to_series())
    return parts[0] if len(parts) == 1 else pl.concat([part.cast(pl.String) for part in parts])


def id_table(group: Group, data: Any) -> pl.DataFrame:
    """Collective. A column `id`, or `user` and `item`, from a file, a list or {user: [item]}."""
    if isinstance(data, Mapping) and not data.keys() <= {"user", "item", "id"}:
        users = id_series(list(data))
        lists = list(map(as_list, data.values()))
        rows = np.repeat(np.arange(len(users)), list(map(len, lists)))
        return pl.DataFrame({"user": users.gather(rows), "item": id_series(list(chain(*lists)))})
    values = data.tolist() if isinstance(data, np.ndarray) else data
    # Plain ids skip the table reader, which would cost more than scoring one user does.
    if isinstance(values, list | range) and set(map(type, values)) <= {int, str}:
        return id_series(values).to_frame()
    return read_id_list(group, data)
