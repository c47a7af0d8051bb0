"""The `content` part: the score of an item that nobody has used, from its features.

It places such items among the factors of the `als` part, whose users' vectors it shares. Its weight
is chosen by treating some used items as new, and listing them beside the rest.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alswr.data.draws import uniform_draws
from alswr.data.matrix import Matrix, column_counts
from alswr.data.sparse import SparseRows
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates
from alswr.linalg.factors import Factors
from alswr.models.als.priors.content import Loadings
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.hiding import JUDGED_TOP, HeldOut
from alswr.models.hybrid.judging import Judge
from alswr.models.hybrid.scoring import length_scales
from alswr.models.hybrid.search import exact_sum, is_clearly_better
from alswr.models.hybrid.terms import Term

_COLD_SHARE = 0.15
_LEAST_QUERIES = 20
_UNTUNED_WEIGHT = 0.1
_MULTIPLES = 2 ** (np.arange(-12, 7) / 3)
"""Of the weight at which the best new item would score like the best used one."""


def with_features(activity: Activity, features: SparseRows, rows: Matrix) -> tuple[Activity, int]:
    """Collective. Also counts the unused items. One that has only been disliked is not new."""
    is_unused = column_counts(activity.group, rows.by_user) == 0
    is_kept = is_unused | (activity.item_counts().users > 0)
    features = features.where(np.repeat(is_kept[rows.items.partition.own], features.counts))
    return replace(activity, features=features, is_unused=is_unused), int(is_unused.sum())


def weighed_content(
    terms: Sequence[Term], visible: Activity, judge: Judge | None, seed: int
) -> list[Term]:
    """Collective. The terms, which were fitted to the visible rows, and then `content`."""
    factored = next(term for term in terms if term.part == "als")
    weight = None if judge is None else _best_weight(terms, factored, visible, judge, seed)
    settings = {"weight": weight or factored.weight or _UNTUNED_WEIGHT}
    kept = [term.having(serves_content=True) if term is factored else term for term in terms]
    return [*kept, Term("content", visible.primary, settings)]


def with_cold_items(factored: Term, activity: Activity) -> Term:
    """Collective. The `als` term, with vectors for the items that nobody has used."""
    is_cold = activity.item_counts().users[activity.items.partition.own] == 0
    assert factored.item_factors is not None
    items = factored.item_factors.copy()
    items.vectors[is_cold] = _predicted(factored, activity, is_cold).vectors
    return replace(factored, item_factors=items)


def _predicted(factored: Term, activity: Activity, is_cold: np.ndarray) -> Factors:
    """Collective. For those of this rank's items, from the vectors of the others."""
    own, features, vectors = activity.items.partition.own, activity.features, factored.item_factors
    assert features is not None and vectors is not None
    counts = activity.item_counts().users
    cells = activity.users.total * int(np.count_nonzero(counts))
    usual = float(counts.sum(dtype=float)) / max(cells, 1) ** 0.5
    weights = (counts[own] / max(usual, 1)) ** 0.5 * ~is_cold
    loadings = Loadings.fitted(features, activity.items, vectors, weights, factored.objective)
    return loadings.predicted(activity.group, features.take(np.flatnonzero(is_cold)))


def _best_weight(
    terms: Sequence[Term], factored: Term, visible: Activity, judge: Judge, seed: int
) -> float | None:
    """Collective. None if there is too little to tell."""
    group, held_out, own = visible.group, judge.held_out, visible.items.partition.own
    is_used = judge.counts.users > 0
    is_cold = is_used & (uniform_draws(np.arange(len(is_used)), seed ^ 1) < _COLD_SHARE)
    if group.sum(held_out.among(is_cold).size) < _LEAST_QUERIES:
        return None
    found = _predicted(factored, visible, is_cold[own]).gathered(group)
    vectors = np.zeros((len(is_cold), found.count), np.float32)
    vectors[is_cold] = found.unpadded
    assert factored.user_factors is not None
    scales = length_scales(held_out.timelines[visible.primary].counts, factored.settings)
    queries = factored.user_factors.take(held_out.users).unpadded * scales[:, None]
    limits = CandidateFilter(min(JUDGED_TOP, len(is_cold)), held_out.left_out, is_used & ~is_cold)
    scorer = judge.scorer(*(term for term in terms if term.weight and term.part != "repeat"))
    old = new = Lists.empty(0, limits.top)
    if held_out.size:
        old = scorer.top_k(slice(0, held_out.size), limits)
        new = Candidates(vectors).best(group.threads, queries, replace(limits, allowed=is_cold))
    return _weight_between(held_out, old, new)


def _weight_between(held_out: HeldOut, old: Lists, new: Lists) -> float | None:
    """Collective. It stays slight unless new items clearly earn their places."""
    (old_ids, old_scores), (new_ids, new_scores) = old.best_first(), new.best_first()
    sizes = [
        held_out.group.sum(own[:, 0].clip(0).sum(dtype=float)) for own in (old_scores, new_scores)
    ]
    if not min(sizes) > 0:
        return None
    weights, ids = float(f"{sizes[0] / sizes[1]:.3g}") * _MULTIPLES, np.hstack([old_ids, new_ids])

    def gains(weight: float) -> np.ndarray:
        scores = np.hstack([old_scores, new_scores * np.float32(weight)])
        order = np.argsort(-scores, axis=1, kind="stable")[:, : old_ids.shape[1]]
        lists = Lists.of(*(np.take_along_axis(own, order, 1) for own in (ids, scores)))
        return held_out.gains(lists)

    found = [gains(weight) for weight in weights]
    best = int(np.argmax([exact_sum(held_out.group, own) for own in found]))
    if not is_clearly_better(held_out.group, found[best], found[0], 1):
        return float(weights[0])
    # Too much weight costs far more than too little, so take the least that is nearly as good.
    is_worse = [is_clearly_better(held_out.group, found[best], own, 1) for own in found]
    return float(weights[is_worse.index(False)])
