"""Parts the test by whether an item had been used in training.

A cold item seldom outranks proven ones, so each part is ranked among its own items alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from alswr.data.lookup import places_among
from alswr.data.matrix import column_counts
from alswr.evaluation.held_out import HeldOut
from alswr.ranking.recommender import Recommender


class Part(NamedTuple):
    test: HeldOut
    among: Callable[[pl.Series], np.ndarray]
    """Tells which of some ids belong to it."""


def cold_and_warm(models: Sequence[Recommender], test: HeldOut) -> dict[str, Part]:
    """Collective. The parts that have test pairs, or nothing unless a model has cold items."""
    warm = next((ids for ids in map(_warm_ids, models) if ids is not None), None)
    if warm is None:
        return {}
    parts = {name: _part(test, warm, is_warm=name == "warm") for name in ("cold", "warm")}
    return {
        name: own for name, own in parts.items() if test.group.sum(len(own.test.relevant.columns))
    }


def _warm_ids(model: Recommender) -> pl.Series | None:
    """Collective. None unless it knows items from their features alone."""
    if not getattr(model, "training", {}).get("cold_items"):
        return None
    return model.all_item_ids().filter(column_counts(model.group, model.seen) > 0)


def _part(test: HeldOut, warm: pl.Series, *, is_warm: bool) -> Part:
    def among(ids: pl.Series) -> np.ndarray:
        return (places_among(warm, ids) >= 0) == is_warm

    wanted = among(test.items)
    test = replace(test, relevant=test.relevant.where(wanted[test.relevant.columns]))
    if test.ratings is None:
        return Part(test, among)
    kept = wanted[test.ratings.columns]
    ticks = None if test.ticks is None else test.ticks[kept]
    return Part(replace(test, ratings=test.ratings.where(kept), ticks=ticks), among)
