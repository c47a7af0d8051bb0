"""Tells --verbose which of the ids that were asked for a model does not know."""

from itertools import chain

import numpy as np
import polars as pl

from alswr.parallel.group import Group

_SHOWN = 5


def show_unknown(group: Group, what: str, ids: pl.Series, is_unknown: np.ndarray) -> None:
    """Collective. Log `what` and the first few different ones in rank order, if there are any."""
    mine = []
    if is_unknown.any():
        mine = ids.filter(is_unknown).unique(maintain_order=True).head(_SHOWN + 1).to_list()
    if found := list(dict.fromkeys(map(str, chain(*group.gather_all(mine))))):
        group.detail(f"{what}: {', '.join(found[:_SHOWN])}" + " and more" * (len(found) > _SHOWN))
