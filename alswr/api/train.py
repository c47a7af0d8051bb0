from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from alswr.api.arguments import OnData
from alswr.api.load import group_of
from alswr.api.outputs import ModelOutput, model_writer
from alswr.calls import Call, function_of
from alswr.compat.spark import is_spark_model, read_spark_sides
from alswr.datasets.weighting import Weighting
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.models.als.job import TrainingJob
from alswr.models.als.model import AlsModel
from alswr.models.als.options import BIASES, TrainFiles, TrainOptions
from alswr.models.als.warm_start import WarmStart
from alswr.models.base import Model
from alswr.models.checkpoint import check_checkpoint
from alswr.models.features.options import FeatureOptions
from alswr.models.registry import load_model
from alswr.needs import meet
from alswr.parallel import stopping
from alswr.parallel.group import Group
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Train(
    Call, TrainOptions, TrainFiles, FeatureOptions, ReadOptions, ModelOutput, RankOptions, OnData
):
    pass


@function_of(Train)
def train(call: Train) -> AlsModel:
    """Train an ALS model on ratings or on implicit feedback."""
    group, options, files = group_of(call), call.part(TrainOptions), call.part(TrainFiles)
    # The --init model may be replaced: it is read whole first, and nightly runs do just that.
    save = model_writer(
        group, call.output, [call.data, call.items, files.validation, files.checkpoint]
    )
    check_checkpoint(group, files.checkpoint, [call.data, call.items, files.validation, files.init])
    with stopping.deferred(files.checkpoint is not None):
        start = None
        if files.init is not None:
            start, weighting = _warm_start(group, files.init)
            options = _weighted_alike(start.adopted_by(options), weighting)
        reading, features = call.part(ReadOptions), call.part(FeatureOptions)
        if start and start.priors and start.priors.content and features.items is None:
            group.say("The --init model has features; without --items the new one will not")
        job = TrainingJob(group, call.data, reading, options, files.validation, features)
        model = job.train(files, start)
        if start is not None:
            model.lineage.larger = start.losses(model.users, model.training["ratings"])
        if model.explicit and call.preset is None:
            meet(call, BIASES)
        return save(model)


def _warm_start(group: Group, init: Any) -> tuple[WarmStart, Weighting]:
    if not isinstance(init, Model):
        with group.agreed():
            is_spark = is_spark_model(init)
        if is_spark:
            return WarmStart(*read_spark_sides(group, init), None), Weighting()
        init = load_model(group, init, only_factors=True)
    if not isinstance(init, AlsModel):
        raise InputError(f"--init needs an ALS model, and this is a {init.kind} model")
    ratings, stamps = init.training["ratings"], tuple(init.lineage.stamps.values())
    sides, learned = (init.user_side, init.item_side), (init.priors, tuple(init.time_weights))
    return WarmStart(*sides, init.objective, ratings, stamps, *learned), init.weighting


def _weighted_alike(options: TrainOptions, earlier: Weighting) -> TrainOptions:
    """The options, with the earlier model's half-life and weights where they leave those open."""
    if options.half_life is None and earlier.half_life:
        options = replace(options, half_life=timedelta(seconds=earlier.half_life))
    if options.weight is None and earlier.weights:
        is_named = options.primary is not None or len(earlier.hits) > 1
        primary = options.primary if is_named else earlier.primary
        options = replace(options, weight=earlier.weights, primary=primary)
    return options
