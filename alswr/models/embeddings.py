"""A vector and a bias for each id, and the table in which they are exported."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from alswr.data.ids import Ids, in_type
from alswr.datasets.options import Side
from alswr.linalg.factors import Factors
from alswr.models.tables import Shard, Tables
from alswr.parallel.partition import spans

_FRAME_NUMBERS, _CACHED_NUMBERS = 1 << 22, 1 << 18


@dataclass(frozen=True)
class Embeddings:
    """This rank's block of the users or of the items."""

    ids: Ids
    factors: Factors

    def copy_to(self, ids: Ids, factors: Factors) -> np.ndarray:
        """Collective. Fill the rows of those ids that this side has, and return which they are."""
        numbers = self.ids.numbers(ids.local)
        known = numbers >= 0
        table, rows = self.factors.fetch(ids.group, self.ids.partition, numbers[known])
        places = np.flatnonzero(known)

        def copy(span: tuple[int, int]) -> None:
            block, targets = table.take(rows[slice(*span)]), places[slice(*span)]
            factors.vectors[targets], factors.bias[targets] = block.vectors, block.bias

        ids.group.threads.map(copy, spans(len(rows), _CACHED_NUMBERS // table.count))
        return known

    @classmethod
    def read(cls, tables: Tables, name: str, ids: Ids, count: int) -> Embeddings:
        """Collective. `name` is "users" or "items"."""
        factors = Factors.zeros(ids.partition.size, count)
        tables.rows(f"{name}/factors", ids.partition, factors.vectors, (count,))
        factors.bias[:] = tables.rows(f"{name}/bias", ids.partition, row_shape=())
        return cls(ids, factors)

    def shards(self, name: str) -> dict[str, Shard]:
        return {f"{name}/factors": self.factors.unpadded, f"{name}/bias": self.factors.bias}


def factor_frames(
    users: Embeddings, items: Embeddings, of: Side | None, mean: float, *, has_bias: bool
) -> Iterator[pl.DataFrame]:
    """Collective. The users' rows, then the items', in bounded frames. Iterating is local.

    The items' biases include the mean, so a score is both biases plus the dot product.
    """
    group = users.ids.group
    sides = {
        "user": (users.ids, users.factors, 0.0),
        "item": (items.ids, items.factors, mean),
    }
    sides = {name: side for name, side in sides.items() if of in (None, f"{name}s")}
    share = group.share(sum(ids.total for ids, _, _ in sides.values()))
    id_type = _common_type([ids for ids, _, _ in sides.values()])
    biases = "the model has no biases"
    if has_bias:
        biases = f"the items' biases include the mean, {mean:.6g}"
    group.detail(f"Exporting each {' and '.join(sides)}, with ids as {id_type}; {biases}")
    parts, first = [], 0
    for name, (ids, factors, offset) in sides.items():
        numbers = np.arange(*np.clip([share.start - first, share.stop - first], 0, ids.total))
        table, rows = factors.fetch(group, ids.partition, numbers)
        parts.append((name, in_type(ids.names(numbers), id_type), table, rows, np.float32(offset)))
        first += ids.total

    def frames() -> Iterator[pl.DataFrame]:
        for name, names, table, rows, offset in parts:
            for start, stop in list(spans(len(rows), _FRAME_NUMBERS // table.count)) or [(0, 0)]:
                block = table.take(rows[start:stop])
                columns = {} if of else {"side": pl.repeat(name, stop - start, eager=True)}
                columns["id"] = names[start:stop]
                if has_bias:
                    columns["bias"] = pl.Series(block.bias + offset)
                vectors = {f"f{n}": column for n, column in enumerate(block.unpadded.T)}
                yield pl.DataFrame({**columns, **vectors})

    return frames()


def _common_type(dictionaries: list[Ids]) -> str:
    """Collective. The name of a Polars type that holds the ids of them all."""
    mine = {ids.as_given(ids.local).dtype.base_type() for ids in dictionaries}
    types = mine.union(*dictionaries[0].group.gather_all(mine))
    if len(types) == 1:
        return types.pop().__name__
    return "Int64" if all(dtype.is_integer() for dtype in types) else "String"
