"""One model with one catalogue, prepared for serving."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.models.base import Model
from alswr.models.registry import load_model
from alswr.parallel.group import Group
from alswr.ranking.catalog import Catalog
from alswr.ranking.options import RuleOptions
from alswr.ranking.reordering import FinishedLists
from alswr.serving.http.launching import Job

_ENDINGS = b',"source":"model"}', b',"source":"popular"}'


@dataclass(frozen=True)
class Servable:
    model: Model
    written: float
    """When the model was saved, in seconds since 1970."""
    catalog: Catalog | None
    text: np.ndarray
    """The bytes of a line of JSON for each item, with its id and its details."""
    starts: np.ndarray

    @classmethod
    def of(cls, model: Model, written: float, catalog: Catalog | None) -> Servable:
        ids = model.all_item_ids().cast(pl.String).alias("item")
        details = []
        if catalog is not None:
            details = catalog.columns_of(np.arange(len(ids)))
            catalog.masks.ruling(RuleOptions(), datetime.now(UTC))  # every list needs this one
        lines = as_json_types(pl.DataFrame([ids, *details])).write_ndjson()
        text = np.frombuffer(lines.encode(), np.uint8)
        return cls(model, written, catalog, text, np.append(0, np.flatnonzero(text == 10) + 1))

    def as_json(self, lists: list[FinishedLists]) -> list[bytes]:
        """A body for each row."""
        items = np.concatenate([own.ids.ravel() for own in lists])
        scores = np.concatenate([own.scores.ravel() for own in lists]).clip(-3e38, 3e38)
        text: Any = self.text.data
        spans = self.starts[items], self.starts[items + 1] - 2
        figures = pl.Series(scores).cast(pl.String).cast(pl.Binary).to_list()
        entries = [
            b'%b,"score":%b' % (text[start:stop], figure)
            for start, stop, figure in zip(*(own.tolist() for own in spans), figures, strict=True)
        ]
        bodies, first = [], 0
        for own in lists:
            top = own.ids.shape[1]
            for count, from_model in zip(
                (own.ids >= 0).sum(1).tolist(), own.from_model.tolist(), strict=True
            ):
                parts = (
                    entries[first : first + from_model],
                    entries[first + from_model : first + count],
                )
                joined = [
                    (end + b",").join(part) + end
                    for part, end in zip(parts, _ENDINGS, strict=True)
                    if part
                ]
                bodies.append(b'{"items":[%b]}' % b",".join(joined))
                first += top
        return bodies


def read_model(group: Group, job: Job) -> tuple[Model, float]:
    """And when it was saved. If that is unknown, it was no later than now."""
    source = job.source("model")
    if not isinstance(source, str):
        return source, time.time()
    model = load_model(group, source, skips_times=True)
    return model, Path(source).stat().st_mtime if Path(source).is_file() else time.time()


def as_json_types(table: pl.DataFrame) -> pl.DataFrame:
    """Bytes become base64."""
    if any(isinstance(dtype, pl.Object) for dtype in table.dtypes):
        raise InputError("--items has a column of Python objects, which JSON cannot hold")
    return table.with_columns(pl.col(pl.Binary).bin.encode("base64"))
