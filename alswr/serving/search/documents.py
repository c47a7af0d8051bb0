"""A model as documents: one for each item, with everything that votes for it."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from alswr.data.matrix import transpose
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.models.base import Model
from alswr.parallel.partition import offsets, spans_by_work
from alswr.ranking.catalog import Catalog
from alswr.ranking.detail_types import DetailType
from alswr.serving.search.details import described
from alswr.serving.search.layout import (
    EVERYBODY,
    MOST_CHARACTERS,
    SEPARATOR,
    IndexedAction,
    Manifest,
    field_names,
)

# Lucene adds up a field's frequencies in 32 bits. This leaves room for rounding them up.
_MOST_WEIGHT = 2**30
_BATCH_BYTES = 1 << 21
_ENTRY_BYTES = 16
_DOCUMENT_BYTES = 200
_COPIES_OF_DETAILS = 4


@dataclass(frozen=True)
class _ListField:
    rows: SparseRows
    names: pl.Series
    """The id of each column, as text."""
    scale: float | None = None
    """If the entries have weights."""

    def block(self, start: int, stop: int) -> pl.Series:
        rows = self.rows.block(start, stop)
        terms = pl.lit(self.names.gather(rows.columns))
        if self.scale is not None:
            weights = np.rint(rows.values.astype(np.float64) * self.scale).clip(1).astype(np.int32)
            terms = pl.concat_str(terms, pl.lit(pl.Series(weights)), separator=SEPARATOR)
        entries = pl.DataFrame({"row": rows.entry_rows()}).with_columns(terms=terms)
        lists = entries.group_by("row").agg("terms")
        every = pl.DataFrame({"row": np.arange(len(rows), dtype=np.int32)})
        return every.join(lists, "row", "left", maintain_order="left")["terms"].fill_null([])


@dataclass(frozen=True)
class Documents:
    """This rank's documents. Their lists become text a batch at a time, without communicating."""

    manifest: Manifest
    plain: pl.DataFrame
    lists: dict[str, _ListField]
    left_out: Sequence[str]
    """The parts of the model that no engine can score."""

    @classmethod
    def of(cls, model: Model, items: Any) -> Documents:
        """Collective. `items` is a table of details, or None."""
        group, partition = model.group, model.items.partition
        actions, max_history, left_out = model.search_votes()
        indicators = {}
        for name, (ids, own, _, _) in actions.items():
            if against := group.sum(np.count_nonzero(own.values < 0)):
                group.say(f"{name}: leaving out {against:,} negative votes, which no engine sums")
            indicators[name] = transpose(group, own.where(own.values > 0), ids.partition, partition)
        sums = [np.bincount(r.entry_rows(), r.values).max(initial=0) for r in indicators.values()]
        largest = max(group.gather_all(max(sums))) or 1
        scale = 10.0 ** math.floor(math.log10(_MOST_WEIGHT / largest))

        fields, attributes = field_names("indicators", actions), field_names("attributes", actions)
        lists, indexed, names = {}, {}, {}
        for name, action in actions.items():
            names[name] = _indexable(action.ids.gathered().cast(pl.String), name)
            lists[fields[name]] = _ListField(indicators[name], names[name], scale)
            if (of_items := action.of_items) is not None:
                lists[attributes[name]] = _ListField(of_items, names[name])
            own_values = None if of_items is None else attributes[name]
            indexed[name] = IndexedAction(fields[name], action.weight, own_values)

        mine = slice(partition.start, partition.stop)
        columns = {"item": names[model.primary][mine], "order": np.arange(mine.start, mine.stop)}
        # A term's frequency cannot be 0.
        counts = pl.Series(model.interactions.popularity).cast(pl.Int64) + 1
        plain = pl.DataFrame(columns).with_columns(
            popularity=EVERYBODY + SEPARATOR + counts.cast(pl.String)
        )
        shown: dict[str, str] = {}
        types: dict[str, DetailType] = {}
        if items is not None:
            details = Catalog.read(group, items, ReadOptions(), model.all_item_ids())
            shown = field_names("details", details.table.columns[1:])
            fields_of_details, types = described(details, mine, shown)
            plain = plain.hstack(fields_of_details.get_columns())
        manifest = Manifest(
            build=group.broadcast(f"{datetime.now(UTC):%Y%m%d%H%M%S%f}{secrets.token_hex(2)}"),
            items=model.items.total,
            users=model.users.total,
            integer_ids=model.all_item_ids(as_given=True).dtype.is_integer(),
            scale=scale,
            max_history=max_history,
            actions=indexed,
            details=shown,
            types=types,
            has_times="available_from" in plain.columns,
            has_gaps="unavailable" in plain.columns,
            has_places="location" in plain.columns,
        )
        return cls(manifest, plain, lists, left_out)

    def batches(self) -> list[tuple[int, int]]:
        """Runs of rows that make requests of a similar size."""
        sizes = np.full(len(self.plain), _DOCUMENT_BYTES)
        for own in self.lists.values():
            sizes += own.rows.counts * _ENTRY_BYTES
        if "text" in self.plain.columns:
            sizes += _COPIES_OF_DETAILS * self.plain["text"].str.len_bytes().fill_null(0).to_numpy()
        return list(spans_by_work(offsets(sizes), _BATCH_BYTES)) if len(sizes) else []

    def block(self, start: int, stop: int) -> pl.DataFrame:
        lists = [own.block(start, stop).alias(field) for field, own in self.lists.items()]
        return self.plain[start:stop].hstack(lists)


def _indexable(ids: pl.Series, action: str) -> pl.Series:
    unfit = ids.str.contains(SEPARATOR, literal=True) | (ids.str.len_chars() > MOST_CHARACTERS)
    if unfit.any():
        raise InputError(
            f"the id {ids.filter(unfit)[0][:60]!r} of {action} cannot be indexed: an id may have "
            f"at most {MOST_CHARACTERS:,} characters, and not U+241F"
        )
    return ids
