"""Splits a hybrid's score by part, and within a part by the user's items."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from alswr.models.als.explaining import contributions
from alswr.models.hybrid.scoring import SumScorer, confidences, length_scales
from alswr.models.hybrid.terms import Term
from alswr.models.hybrid.timelines import compacted


def shares_of(scorer: SumScorer, item: int) -> Iterator[tuple[Term, np.ndarray, np.ndarray]]:
    """For the scorer's one row: each term but the trend, ids of its action, and their shares."""
    tables, threads = scorer.tables, scorer.tables.group.threads
    for number, term in enumerate(tables.linked):
        timeline = scorer.timelines[term.action]
        inputs = compacted(timeline.weighed(threads, term.recency), timeline.width)
        links = tables.links_of(number).take(inputs.columns)
        links = links.where(links.columns == item)
        which = links.entry_rows()
        yield term, inputs.columns[which], inputs.values[which] * links.values.astype(np.float64)
    if (factored := tables.factored) is not None and scorer.users is not None:
        timeline = scorer.timelines[factored.action]
        rows = confidences(tables.group, timeline, factored)
        shares = contributions(tables.fold_in, rows, scorer.users, item)
        scale = length_scales(timeline.counts, factored.settings)[0] * tables.factor_scales[item]
        named = replace(factored, part="content") if tables.is_cold[item] else factored
        yield named, rows.columns, shares * scale
