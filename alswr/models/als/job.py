"""From an input to a trained ALS model: the steps that `train` and `tune` share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from typing import Any

from alswr.data.batch import Batch
from alswr.data.cells import shared_entries
from alswr.data.matrix import Matrix
from alswr.datasets.dataset import load_dataset
from alswr.datasets.feedback import is_implicit
from alswr.datasets.weighting import Weighting
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.options import ReadOptions
from alswr.models.als.checkpoint import Checkpoint
from alswr.models.als.feeding import Feed, check_weighting
from alswr.models.als.fitting import FitState, Observer, fit
from alswr.models.als.holdout import Holdout, hiding
from alswr.models.als.hyperparameters import choose, describe, users_to_rank
from alswr.models.als.initialization import SearchSpace
from alswr.models.als.model import AlsModel
from alswr.models.als.options import TrainFiles, TrainOptions, TuneOptions
from alswr.models.als.planning import check_fits, while_they_fit
from alswr.models.als.trainer import Trainer
from alswr.models.als.tuning import RANKED_USERS, search
from alswr.models.als.warm_start import WarmStart
from alswr.parallel.group import Group
from alswr.parallel.phases import Phases
from alswr.progress import task


class TrainingJob:
    """Reads and partitions the data once. Creating it and every method are collective."""

    def __init__(
        self, group: Group, data: Any, reading: ReadOptions, options: TrainOptions, validation: Any
    ) -> None:
        self._group, self._reading, self._phases = group, reading, Phases(group)
        matrix = self._read(data, options)
        self._validation = None if validation is None else self._read_validation(matrix, validation)
        check_fits(matrix, options)
        self._space = SearchSpace.of(matrix, options, implicit=self._implicit)
        with self._phases.timing("partitioning"), task("Partitioning by item"):
            self._trainer = Trainer(matrix, options)

    def train(self, files: TrainFiles, start: WarmStart | None) -> AlsModel:
        trainer, space = self._trainer, self._space
        checkpoint = Checkpoint(files, trainer.matrix, trainer.options, self._validation)
        with self._phases.timing("solving"):
            state = checkpoint.restore(trainer)
            resumed_from = 0 if state is None else len(state.loss)
            if state is None and start is not None:
                state = FitState(start.apply(trainer, space), from_noise=False)
            elif state is None:
                state = FitState(space.at({}), searching=bool(space.free_hyperparameters))
                space.initialize(trainer)
            if state.searching:
                with self._holdout(users_to_rank(trainer.matrix.summary)) as holdout:
                    choose(trainer, space, holdout, state, checkpoint.observe)
                state.searching = False
            self._fit(state, checkpoint.observe)
        model = self._model(state, resumed_from)
        model.after_save = checkpoint.file.remove
        return model

    def tune(self, tuning: TuneOptions, started: float) -> AlsModel:
        with self._phases.timing("solving"):
            with self._holdout(RANKED_USERS) as holdout:
                state = search(self._trainer, self._space, holdout, tuning, started)
            self._fit(state, lambda state: None)
        return self._model(state, resumed_from=0)

    def _read(self, data: Any, options: TrainOptions) -> Matrix:
        group, reading, is_mahout = self._group, self._reading, options.preset == "mahout"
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
        self._implicit = implicit = is_implicit(dataset) if wanted is None else wanted
        if not implicit and not dataset.has_values():
            raise InputError(
                "--explicit needs ratings, and there is no value column; see --value-col"
            )
        if not implicit and options.alpha != "auto":
            raise InputError("--alpha weighs implicit feedback; add --implicit, or leave it out")
        check_weighting(dataset, weighting, explicit=not implicit)
        self._merged_by = reading.duplicates or dataset.merged_by(
            "sum" if implicit or is_mahout else "last"
        )
        with self._phases.timing("partitioning"), task("Partitioning by user"):
            dataset, self._weighting, self._recent = Feed.of(
                dataset, weighting, explicit=not implicit
            )
            self._dataset = dataset
            matrix = dataset.matrix(self._merged_by, keep_times=self._merged_by == "last")
        size = matrix.summary
        merged = f", after merging {size.duplicates:,} repeats by {self._merged_by}"
        group.say(
            f"{size.ratings:,} ratings of {size.items:,} items by {size.users:,} users"
            + merged * bool(size.duplicates)
        )
        if not implicit and not is_mahout:
            return matrix
        if size.value_min == size.value_max == 0:
            raise InputError("every value is 0, which means no interaction")
        return matrix.without_zeros()

    def _read_validation(self, matrix: Matrix, data: Any) -> Holdout:
        group = self._group
        with self._phases.timing("reading"):
            primary = self._weighting.primary
            ids = {"user": matrix.users.numbers, "item": matrix.items.numbers}
            trained = Known(ids, tuple(self._weighting.weights), self._dataset.action_col)
            given = load_dataset(
                group, data, self._reading, primary=primary, needs_primary=False, known=trained
            )
        if (dataset := self._weighting.of_hits(given)) is None:
            raise InputError(f"no row of --validation has the action {primary!r}")
        if not self._implicit and not dataset.has_values():
            raise InputError("--validation needs ratings, and it has no value column")
        known = dataset.within(matrix.users, matrix.items).matrix(self._merged_by).by_user
        seen = shared_entries(group.threads, known, matrix.by_user)
        if count := group.sum(int(seen.sum())):
            group.say(f"{count:,} pairs of --validation are also in training, and are left out")
        holdout = Holdout.beside(matrix, known.where(~seen), implicit=self._implicit)
        if not holdout.size:
            raise InputError(
                "no row of --validation has both a user and an item that are trained, in a new pair"
            )
        return holdout

    def _holdout(self, ranked_users: int) -> AbstractContextManager[Holdout]:
        if self._validation is not None:
            return nullcontext(self._validation)
        trainer = self._trainer
        return hiding(
            trainer.matrix, trainer.options.seed, ranked_users if self._implicit else None
        )

    def _fit(self, state: FitState, observe: Observer) -> None:
        factors = self._trainer.options.factor_count
        self._group.say(f"Training {factors} factors with {describe(state.objective)}")
        fit(self._trainer, state, observe, self._validation.error if self._validation else None)

    def _model(self, state: FitState, resumed_from: int) -> AlsModel:
        group, trainer, objective = self._group, self._trainer, state.objective
        matrix, options = trainer.matrix, trainer.options
        training = {
            **asdict(matrix.summary),
            "guests": self._dataset.guests,
            "value_mean": self._space.mean,
            "merged_by": self._merged_by,
            **({} if self._weighting == Weighting() else {"weighting": asdict(self._weighting)}),
            "factors": options.factor_count,
            **asdict(objective),
            **{name: getattr(options, name) for name in ("solver", "seed", "preset")},
            "iterations": len(state.loss),
            "resumed_from": resumed_from,
            **{name: own for name, own in asdict(state).items() if isinstance(own, list)},
            "ranks": group.size,
            "threads": group.threads.count,
            "exchange": trainer.exchange_methods,
            **self._phases.report(),
        }
        model = AlsModel.of(trainer, objective, training, self._recent)
        model.remember(self._dataset)
        return model
