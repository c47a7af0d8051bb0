"""Reads what an ALS model is trained and validated on."""

from collections.abc import Iterator
from typing import Any

from alswr.data.batch import Batch
from alswr.data.cells import shared_entries
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import load_dataset
from alswr.datasets.feedback import is_implicit
from alswr.datasets.weighting import Weighting
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.models.als.feeding import Feed, check_weighting
from alswr.models.als.holdout import Holdout
from alswr.models.als.options import TrainOptions
from alswr.models.als.planning import while_they_fit
from alswr.models.features.encoder import Encoder
from alswr.models.features.listed_items import with_listed_items
from alswr.models.features.options import FeatureOptions
from alswr.parallel.group import Group
from alswr.parallel.phases import Phases
from alswr.progress import task


class TrainingData:
    """The matrix, and how it was made. Creating it and every method are collective."""

    def __init__(
        self,
        group: Group,
        phases: Phases,
        data: Any,
        reading: ReadOptions,
        options: TrainOptions,
        described: FeatureOptions,
    ) -> None:
        self._group, self._phases, self._reading = group, phases, reading
        is_mahout = options.preset == "mahout"
        weighting = Weighting.of(options.weights(), options.primary, options.half_life_seconds)

        def screen(batches: Iterator[Batch]) -> Iterator[Batch]:
            return while_they_fit(group, weighting.without_dropped(batches), options)

        with self._phases.timing("reading"):
            known = Known(actions=tuple(weighting.weights))
            dataset = load_dataset(
                group, data, reading, needs_primary=False, screen=screen, known=known
            )
        if not dataset.actions:
            raise InputError("every row has an action whose --weight is 0")
        wanted = True if len(dataset.actions) > 1 else options.wants_implicit
        self.implicit = implicit = is_implicit(dataset) if wanted is None else wanted
        if not implicit and not dataset.has_values():
            raise InputError(
                "--explicit needs ratings, and there is no value column; see --value-col"
            )
        if not implicit and options.alpha != "auto":
            raise InputError("--alpha weighs implicit feedback; add --implicit, or leave it out")
        check_weighting(dataset, weighting, explicit=not implicit)
        self.merged_by = reading.duplicates or dataset.merged_by(
            "sum" if implicit or is_mahout else "last"
        )
        with self._phases.timing("partitioning"), task("Partitioning by user"):
            dataset, self.weighting, self.recent = Feed.of(
                dataset, weighting, explicit=not implicit
            )
            self.features: tuple[Encoder, SparseRows] | None = None
            if described.items is not None:
                used = dataset.items()
                dataset, details = with_listed_items(dataset, described, reading)
                self.features = Encoder.learned(dataset.items(), details, described)
                self.recent = self.recent and self.recent.moved(used, dataset.items())
            self.dataset = dataset
            matrix = dataset.matrix(self.merged_by, keep_times=self.merged_by == "last")
        size = matrix.summary
        merged = f", after merging {size.duplicates:,} repeats by {self.merged_by}"
        group.say(
            f"{size.ratings:,} ratings of {size.items:,} items by {size.users:,} users"
            + merged * bool(size.duplicates)
        )
        drops_zeros = implicit or is_mahout
        if drops_zeros and size.value_min == size.value_max == 0:
            raise InputError("every value is 0, which means no interaction")
        if drops_zeros and size.value_min <= 0 <= size.value_max:
            group.detail("A value of 0 is taken as no interaction")
        self.matrix = matrix.without_zeros() if drops_zeros else matrix

    def validation(self, data: Any) -> Holdout:
        group, matrix = self._group, self.matrix
        with self._phases.timing("reading"):
            primary = self.weighting.primary
            ids = {"user": matrix.users.numbers, "item": matrix.items.numbers}
            trained = Known(ids, tuple(self.weighting.weights), self.dataset.action_col)
            given = load_dataset(
                group, data, self._reading, primary=primary, needs_primary=False, known=trained
            )
        if (dataset := self.weighting.of_hits(given)) is None:
            raise InputError(f"no row of --validation has the action {primary!r}")
        if not self.implicit and not dataset.has_values():
            raise InputError("--validation needs ratings, and it has no value column")
        rows = dataset.within(matrix.users, matrix.items).matrix(self.merged_by, keep_times=True)
        known = rows.by_user
        seen = shared_entries(group.threads, known, matrix.by_user)
        if count := group.sum(int(seen.sum())):
            group.say(f"{count:,} pairs of --validation are also in training, and are left out")
        ticks = rows.times.ticks(slice(None))[~seen] if rows.times else None
        holdout = Holdout.beside(matrix, known.where(~seen), ticks, implicit=self.implicit)
        if not holdout.size:
            raise InputError(
                "no row of --validation has both a user and an item that are trained, in a new pair"
            )
        return holdout
