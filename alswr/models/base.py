"""What both kinds of model answer besides lists: predictions, explanations and their facts."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import polars as pl

from alswr.data.batch import in_input_order
from alswr.data.lookup import id_series, places_among
from alswr.datasets.origin import Origin
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.parallel.partition import spans
from alswr.ranking.recommender import Recommender
from alswr.settings import from_keywords

_ROUND_PAIRS = 1 << 21


class Model(Recommender):
    """Every method is collective."""

    kind: ClassVar[str]
    origin: Origin | None = None

    @abstractmethod
    def save(self, path: Any) -> None:
        """Write the model as one HDF5 file, which loads on any number of ranks."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What `info` shows."""

    @abstractmethod
    def estimates(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For global numbers, where -1 is unknown: predictions, and which are not fallbacks."""

    def predict(self, pairs: Any, **options: Any) -> pl.DataFrame:
        """This rank's part of a table of user, item, prediction, known, in the order of `pairs`.

        `pairs` is any input, or a list of (user, item). The options say how to read it.
        """
        (reading,) = from_keywords(options, ReadOptions)
        if isinstance(pairs, list | tuple):
            pairs = _pairs_frame(pairs)
        return self.predictions(pairs, reading)

    def predictions(self, pairs: Any, reading: ReadOptions) -> pl.DataFrame:
        group, item_ids = self.group, self.item_ids()
        table = in_input_order(group, read_ratings(group, pairs, reading), ("user", "item"))
        parts = []
        for start, stop in spans(max(group.gather_all(len(table))), _ROUND_PAIRS):
            block = table[start:stop]
            users = _numbers(block["user"], self.users.numbers)
            items = _numbers(block["item"], lambda ids: places_among(item_ids, ids))
            scores, known = self.estimates(users, items)
            parts.append(block.with_columns(prediction=pl.Series(scores), known=pl.Series(known)))
        return pl.concat(parts)

    def _predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.estimates(users, items)[0]

    def _number_of(self, what: str, name: Any) -> int:
        """The global number of a "user" or an "item" that must be known."""
        (number,) = (self.users if what == "user" else self.items).numbers(id_series([name]))
        if number < 0:
            raise InputError(f"the model has no {what} {name}")
        return int(number)

    def _explanation(self, parts: pl.DataFrame, score: float, top: int | None) -> pl.DataFrame:
        """On the root, the largest contributions, then the rest in a row with no item."""
        shown = parts.sort(pl.col("contribution").abs(), descending=True, maintain_order=True)[:top]
        shown = shown.sort("contribution", descending=True, maintain_order=True)
        rest = shown.select(contribution=score - pl.col("contribution").sum())
        table = pl.concat([shown, rest], how="diagonal")
        return table if self.group.is_root else table.clear()


def _numbers(ids: pl.Series, look_up: Callable[[pl.Series], np.ndarray]) -> np.ndarray:
    """Looking up each different id once is several times faster than a search for every row."""
    distinct = ids.unique()
    numbers = pl.Series(look_up(distinct))
    return ids.replace_strict(distinct, numbers, return_dtype=pl.Int32).to_numpy(writable=True)


def _pairs_frame(pairs: list | tuple) -> pl.DataFrame:
    if not all(isinstance(pair, list | tuple) and len(pair) >= 2 for pair in pairs):
        raise InputError("give the pairs as [(user, item), ...]")
    return pl.DataFrame(
        {name: id_series([pair[n] for pair in pairs]) for n, name in enumerate(("user", "item"))}
    )
