"""A model's contents as one table, whose rows have the same order on any number of ranks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.models.als.model import AlsModel
from alswr.neighbors.options import SimilarOptions
from alswr.parallel.partition import Partition, spans

_FRAME_NUMBERS = 1 << 22


def factor_frames(model: AlsModel, of: Side | None) -> Iterator[pl.DataFrame]:
    """Collective. The users' rows, then the items', in bounded frames. Iterating is local.

    The items' biases include the mean, so a score is both biases plus the dot product.
    """
    group = model.group
    sides = {
        "user": (model.users, model.user_factors, 0.0),
        "item": (model.items, model.item_factors, model.objective.mean),
    }
    sides = {name: side for name, side in sides.items() if of in (None, f"{name}s")}
    share = Partition.even(sum(ids.total for ids, _, _ in sides.values()), group.rank, group.size)
    id_type = _common_type([ids for ids, _, _ in sides.values()])
    parts, first = [], 0
    for name, (ids, factors, offset) in sides.items():
        numbers = np.arange(*np.clip([share.start - first, share.stop - first], 0, ids.total))
        table, rows = factors.fetch(group, ids.partition, numbers)
        parts.append((name, ids.names(numbers).cast(id_type), table, rows, np.float32(offset)))
        first += ids.total

    def frames() -> Iterator[pl.DataFrame]:
        for name, names, table, rows, offset in parts:
            for start, stop in list(spans(len(rows), _FRAME_NUMBERS // table.count)) or [(0, 0)]:
                block = table.take(rows[start:stop])
                columns = {} if of else {"side": pl.repeat(name, stop - start, eager=True)}
                columns["id"] = names[start:stop]
                if model.objective.bias_reg:
                    columns["bias"] = pl.Series(block.bias + offset)
                vectors = {f"f{n}": column for n, column in enumerate(block.unpadded.T)}
                yield pl.DataFrame({**columns, **vectors})

    return frames()


def indicator_frames(model: Any, of: Side | None) -> Iterator[pl.DataFrame]:
    """Collective. A cooccurrence model's id, action, rank, neighbor, score, by item."""
    if of == "users":
        raise InputError("a cooccurrence model stores indicators for items only; leave out --of")
    tables = [
        model.neighbors(SimilarOptions(top=model.options.top, action=name)).select(
            "id", pl.lit(name).alias("action"), "rank", "neighbor", "score"
        )
        for name in model.actions
    ]
    return iter([pl.concat(tables, how="vertical_relaxed").sort("id", maintain_order=True)])


def _common_type(dictionaries: list[Ids]) -> type[pl.DataType]:
    return pl.Int64 if all(ids.local.dtype == pl.Int64 for ids in dictionaries) else pl.String
