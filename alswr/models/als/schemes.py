"""Chooses which items are shared, from the data's shape and the link. It is arithmetic only."""

import math
from dataclasses import replace

import numpy as np

from alswr.models.als.costs import Costs, Workload, estimate
from alswr.parallel.link import SHARED_MEMORY, Link

RANK_COUNTS = np.unique(np.geomspace(1, 1 << 20, 300).round().astype(int)).tolist()
_LEAST_POPULAR = 100_000
_POPULAR_SHARE = 0.25
"""An item with more than this share of a rank's ratings would hold that rank up."""
_NEARLY_AS_QUICK, _NEARLY_AS_SMALL = 1.1, 1.05
# Sharing gives up equality to the last bit, which is not worth doing for less than this.
_LEAST_SECONDS, _LEAST_BYTES = {False: 0.01, True: 0.001}, 32e6


def choose(work: Workload, link: Link = SHARED_MEMORY) -> Costs:
    """Of the schemes that are nearly the quickest, one that needs nearly the least memory."""
    if work.method in ("allgather", "routed") or work.ranks == 1:
        return estimate(work, math.inf, link)
    least = _least_shared(work)
    if work.method == "home":
        return estimate(work, least, link)
    popular = max(_POPULAR_SHARE * work.items.entries / work.ranks, _LEAST_POPULAR)
    plain = estimate(work, math.ceil(popular), link)
    longest = min(popular, work.items.ratings.max(initial=0))
    doublings = range(int(math.log2(longest / least)) + 1 if longest >= least else 0)
    worthwhile = _LEAST_SECONDS[link.joins_hosts]
    options = [plain] + [
        costs
        for costs in (estimate(work, least << n, link) for n in doublings)
        if plain.seconds_per_iteration - costs.seconds_per_iteration > worthwhile
        or plain.memory_per_rank - costs.memory_per_rank > _LEAST_BYTES
    ]
    limit = _NEARLY_AS_QUICK * min(costs.seconds_per_iteration for costs in options)
    quick = [costs for costs in options if costs.seconds_per_iteration <= limit]
    room = min(costs.memory_per_rank for costs in quick) * _NEARLY_AS_SMALL
    small = [costs for costs in quick if costs.memory_per_rank <= room]
    return plain if plain in small else min(small, key=lambda costs: costs.traffic_per_iteration)


def depends_on_link(work: Workload) -> bool:
    """Whether it is worth measuring the link between hosts."""
    choices = [choose(work, Link(speed)).shared_from for speed in np.geomspace(1e7, 1e10, 7)]
    return len({work.items.where(work.items.ratings >= n).total for n in choices}) > 1


def rounded(link: Link) -> Link:
    """So that the noise in measuring seldom changes the choice."""
    return Link(125e6 * 2.0 ** round(math.log2(link.bytes_per_second / 125e6)))


def ranks_needed(work: Workload, memory: float) -> int | None:
    """About the fewest ranks that fit in that many bytes each; None if no number does."""
    counts = RANK_COUNTS
    peaks = (choose(replace(work, ranks=ranks)).memory_per_rank for ranks in counts)
    return next((ranks for ranks, peak in zip(counts, peaks, strict=True) if peak <= memory), None)


def _least_shared(work: Workload) -> int:
    """Where long rows take gradient steps, rows that are solved exactly keep their solver."""
    if not work.by_gradient:
        return 1
    lengths = np.arange(1, work.factors + 2)
    return int(lengths[work.cycles(lengths)["gradient"] == 0].max(initial=0)) + 1
