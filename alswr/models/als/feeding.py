"""The rows that an ALS model learns from, weighted alike in training and in folding in."""

from typing import NamedTuple

from alswr.data.ids import Ids
from alswr.datasets.dataset import PRIMARY, Dataset
from alswr.datasets.primary import primary_among
from alswr.datasets.weighting import Weighting
from alswr.errors import InputError
from alswr.ranking.recent import Recent, recent_counts


class Feed(NamedTuple):
    dataset: Dataset
    """One action, with its values weighted and faded."""
    weighting: Weighting
    recent: Recent | None

    @classmethod
    def of(
        cls, given: Dataset, weighting: Weighting, *, explicit: bool, since: int | None = None
    ) -> Feed:
        """Collective. Recent events are counted `since` that moment, or in the usual window."""
        dataset, hits = weighting.weighted(given), weighting.of_hits(given)
        recent = None if hits is None else recent_counts(hits, explicit=explicit, since=since)
        if hits and recent and hits.items() is not dataset.items():
            recent = recent.moved(hits.items(), dataset.items())
        weighting = weighting.as_of(dataset)
        return cls(weighting.aged(dataset), weighting, recent)

    def added_to(self, earlier: Recent | None, items: Ids, all_items: Ids) -> Recent | None:
        """Collective. The recent counts of a model with these `items`, after folding in."""
        if earlier is None:
            return None
        earlier = earlier.moved(items, all_items)
        if self.recent is None:
            return earlier
        return earlier.extended(self.recent.moved(self.dataset.items(), all_items))


def check_weighting(dataset: Dataset, weighting: Weighting, *, explicit: bool) -> None:
    """Refuse settings that the training data gives no meaning to, and say what the others do."""
    if weighting.half_life and explicit:
        raise InputError(
            "--half-life fades strengths of interest, and an old rating is no lower for its age. "
            "Add --implicit, or leave out old ratings with --since"
        )
    if weighting.half_life and dataset.actions and not dataset.has_times():
        raise InputError("--half-life needs times, and the rows have none; give --time-col")
    if not weighting.weights or not dataset.actions:
        return
    if list(dataset.actions) == [PRIMARY] and PRIMARY not in weighting.weights:
        raise InputError("--weight and --primary name actions; give their column with --action-col")
    group, weights = dataset.group, weighting.weights
    if not dataset.actions.keys() & set(weighting.hits):
        primary_among(group, dataset.actions, weighting.primary)
    shown = (
        f"{name} {weight:g}" + " (no rows)" * bool(weight and name not in dataset.actions)
        for name, weight in weights.items()
    )
    group.say(
        f"The actions weigh {', '.join(shown)}; in tests, {' and '.join(weighting.hits)} is a hit"
    )
