"""Everything whose lists are scored: models, another program's lists, and the baselines."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.evaluation.given_lists import GivenLists
from alswr.evaluation.held_out import HeldOut
from alswr.evaluation.options import EvaluateOptions
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.parallel.partition import spans
from alswr.ranking.catalog import Catalog, allowed_by_rules
from alswr.ranking.lists import Ranker
from alswr.ranking.options import RecommendOptions, RuleOptions
from alswr.ranking.popular import Popular
from alswr.ranking.recommender import Recommender
from alswr.ranking.request import candidate_filter_for
from alswr.ranking.scorer import Queries

_BLOCK_ENTRIES = 1 << 19

Blocks = Iterator[tuple[slice, np.ndarray]]
"""Consecutive test users, and a list of item numbers for each, with -1 in free places."""


class Contender(NamedTuple):
    name: str
    role: Literal["model", "lists", "baseline"]
    items: pl.Series
    """The ids that its lists' numbers stand for."""
    blocks: Blocks
    limits: CandidateFilter | None = None
    """Of a model's lists."""

    def among(self, model: Recommender, users: np.ndarray, kept: np.ndarray) -> Contender:
        """Collective. This model's lists again, of only the items that a mask keeps."""
        assert self.limits is not None
        allowed = kept if self.limits.allowed is None else kept & self.limits.allowed
        return self._replace(blocks=_stored(model, users, replace(self.limits, allowed=allowed)))


class Request(NamedTuple):
    """What every list of an evaluation is asked for."""

    options: EvaluateOptions = EvaluateOptions()
    rules: RuleOptions = RuleOptions()
    reading: ReadOptions = ReadOptions()
    items: object = None
    """The table of details that the rules are judged on."""

    def limits(self, test: HeldOut, items: pl.Series, users: Ids | None = None) -> CandidateFilter:
        """Collective. What the test users' lists of these items may hold. `users` are a model's."""
        group, own = test.group, self.options
        details = None
        if self.items is not None:
            details = Catalog.read(group, self.items, self.reading, items)
            details.show(group)
        asked = RecommendOptions(
            top=max(own.tops), allow=own.allow, deny=own.deny, include_seen=own.include_seen
        )
        allowed = allowed_by_rules(group, details, self.rules)
        return candidate_filter_for(
            group, asked, test.users, test.seen_among(items), items, allowed, self.reading, users
        )


def contenders(
    models: Mapping[str, Recommender], test: HeldOut, request: Request
) -> Iterator[Contender]:
    """Collective. The baselines come last. Going through the lists is not collective."""
    given = None
    if request.options.lists is not None:  # first, as a fault in it should not wait for the models
        known = next((model.known() for model in models.values()), Known())
        lists = request.options.lists
        given = GivenLists.read(test.group, lists, request.reading, test.users, known)
    baselines = []
    dated = first_with_recent(models)
    for (name, model), trained in zip(models.items(), test.trained, strict=True):
        limits = request.limits(test, trained.items, model.users)
        yield Contender(name, "model", trained.items, _stored(model, trained.users, limits), limits)
        if trained is test.trained[0]:
            popular = _stored(model, np.full_like(trained.users, -1), limits)
            baselines.append(Contender("popular", "baseline", trained.items, popular))
        if model is dated:
            dated = None
            baselines.append(Contender("recent", "baseline", trained.items, _recent(model, limits)))
    if given is not None:
        limits = replace(request.limits(test, given.items), top=max(request.options.tops))
        yield Contender("lists", "lists", given.items, given.blocks(limits))
    yield from baselines


def first_with_recent(models: Mapping[str, Recommender]) -> Recommender | None:
    return next((own for own in models.values() if own.interactions.recent is not None), None)


def _stored(model: Recommender, users: np.ndarray, limits: CandidateFilter) -> Blocks:
    return ((rows, listed.ids) for rows, listed in model.stored_lists(users, limits))


def _recent(model: Recommender, limits: CandidateFilter) -> Blocks:
    """Collective. The items with the most recent events. Among equals, the more popular wins."""
    assert model.interactions.recent is not None
    counts = model.group.allgatherv(model.interactions.recent.counts, model.items.partition)
    standing = np.unique(counts.astype(np.int64) << 32 | model.popularity(), return_inverse=True)[1]
    bestsellers, threads = Popular(standing.astype(np.int32), 1), model.group.threads

    nobody = model.scorer(Queries(np.zeros(0, np.int32)))
    ranker = Ranker(threads, nobody, bestsellers, np.zeros(len(limits.left_out), bool))

    def lists(start: int, stop: int) -> np.ndarray:
        return ranker.lists(start, limits.block(start, stop)).ids

    step = _BLOCK_ENTRIES // limits.top + 1
    return ((slice(*span), lists(*span)) for span in spans(len(limits.left_out), step))
