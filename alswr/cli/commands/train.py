from typing import Annotated

import alswr
from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, started
from alswr.io.options import ReadOptions
from alswr.models.als.options import TrainFiles, TrainOptions
from alswr.models.features.options import FeatureOptions


def train(
    input: str,
    /,
    *,
    output: ModelOut,
    options: Annotated[TrainOptions, flags("Model")] = TrainOptions(),
    features: Annotated[FeatureOptions, flags("Features of items", 2)] = FeatureOptions(),
    files: Annotated[TrainFiles, flags("Other files", 3)] = TrainFiles(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Train an ALS model on ratings or on implicit feedback.

    Example: mpirun -n 4 alswr train ratings.csv -o model.h5

    Args:
        input: A file, folder, glob or URL of user, item[, value[, time]] rows.
    """
    with started(running) as run:
        run.model(alswr.train, input, options, features, files, reading, output=output)
