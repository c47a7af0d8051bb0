"""From an input to a trained ALS model: the steps that `train` and `tune` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from alswr.datasets.weighting import Weighting
from alswr.io.options import ReadOptions
from alswr.models.als.fitting import FitState, Observer, fit
from alswr.models.als.holdout import Holdout, hiding
from alswr.models.als.hyperparameters import choose, describe, users_to_rank
from alswr.models.als.initialization import SearchSpace
from alswr.models.als.model import AlsModel
from alswr.models.als.options import FACTORS_WITH_FEATURES, TrainFiles, TrainOptions, TuneOptions
from alswr.models.als.planning import check_fits
from alswr.models.als.priors.checkpoint import checkpoint_of
from alswr.models.als.priors.learned import Priors
from alswr.models.als.priors.trainer import PriorTrainer
from alswr.models.als.training_data import TrainingData
from alswr.models.als.tuning import RANKED_USERS, search
from alswr.models.als.warm_start import WarmStart
from alswr.models.features.options import FeatureOptions
from alswr.parallel.group import Group
from alswr.parallel.phases import Phases
from alswr.progress import task


class TrainingJob:
    """Reads and partitions the data once. Creating it and every method are collective."""

    def __init__(
        self,
        group: Group,
        data: Any,
        reading: ReadOptions,
        options: TrainOptions,
        validation: Any,
        features: FeatureOptions = FeatureOptions(),
    ) -> None:
        self._group, self._phases = group, Phases(group)
        self._data = own = TrainingData(group, self._phases, data, reading, options, features)
        self._validation = None if validation is None else own.validation(validation)
        self._features, matrix = own.features, own.matrix
        if own.features and own.implicit and options.factors is None:
            options = replace(options, factors=FACTORS_WITH_FEATURES)
            group.detail(f"Implicit data with item features gets {FACTORS_WITH_FEATURES} factors")
        check_fits(matrix, options)
        self._space = space = SearchSpace.of(matrix, options, implicit=self._data.implicit)
        with self._phases.timing("partitioning"), task("Partitioning by item"):
            if group.size == 1:
                matrix.by_item()  # on several ranks the layout waits for the objective
            self._trainer = trainer = PriorTrainer(
                matrix,
                options,
                from_ratings=space.has_priors,
                has_bias=space.has_bias,
                features=self._features and self._features[1],
            )
        if self._features:
            self._space = space.with_features(trainer.used_items)

    def train(self, files: TrainFiles, start: WarmStart | None) -> AlsModel:
        trainer, space = self._trainer, self._space
        checkpoint = checkpoint_of(
            files, trainer, self._validation, self._features and self._features[1]
        )
        with self._phases.timing("solving"):
            state = checkpoint.restore(trainer)
            trainer.share()
            resumed_from = 0 if state is None else len(state.loss)
            if state is None and start is not None:
                state = FitState(start.apply(trainer, space), from_noise=False)
                if state.objective.prior_reg and trainer.matrix.times:
                    state.time_weights = list(start.time_weights)
            elif state is None:
                state = FitState(space.at({}), searching=bool(space.free_hyperparameters))
                space.initialize(trainer)
            if state.searching:
                with self._holdout(users_to_rank(space.summary)) as holdout:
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

    @contextmanager
    def _holdout(self, ranked_users: int) -> Iterator[Holdout]:
        if self._validation is not None:
            yield self._validation
            return
        trainer, ranked = self._trainer, ranked_users if self._data.implicit else None
        is_used = trainer.planner.item_counts > 0
        with (
            hiding(trainer.matrix, trainer.options.seed, ranked, is_used) as holdout,
            trainer.without_hidden(),
        ):
            yield holdout

    def _fit(self, state: FitState, observe: Observer) -> None:
        factors = self._trainer.options.factor_count
        if self._features and not state.objective.feature_reg:
            self._group.say("The features will serve only the items that nobody has used")
        if state.time_weights:
            self._group.say("The times of ratings help, so predictions for a given time use them")
        self._group.say(f"Training {factors} factors with {describe(state.objective)}")
        fit(self._trainer, state, observe, self._validation.error if self._validation else None)

    def _model(self, state: FitState, resumed_from: int) -> AlsModel:
        group, trainer, objective = self._group, self._trainer, state.objective
        matrix, options = trainer.matrix, trainer.options
        with self._phases.timing("solving"):
            priors = Priors.of(trainer, self._features)
        training = {
            **asdict(matrix.summary),
            "guests": self._data.dataset.guests,
            "value_mean": self._space.mean,
            "merged_by": self._data.merged_by,
            **(
                {}
                if self._data.weighting == Weighting()
                else {"weighting": asdict(self._data.weighting)}
            ),
            "factors": options.factor_count,
            **asdict(objective),
            **{name: getattr(options, name) for name in ("solver", "seed", "preset")},
            **(priors.summary() if priors else {}),
            "iterations": len(state.loss),
            "resumed_from": resumed_from,
            **{name: own for name, own in asdict(state).items() if isinstance(own, list)},
            "ranks": group.size,
            "threads": group.threads.count,
            "exchange": trainer.exchange_methods,
            **self._phases.report(),
        }
        model = AlsModel.of(trainer, objective, training, self._data.recent, priors)
        model.remember(self._data.dataset)
        return model
