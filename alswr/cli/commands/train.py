from typing import Annotated

from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, saving, started
from alswr.io.options import ReadOptions
from alswr.models.als.options import TrainFiles, TrainOptions


def train(
    input: str,
    /,
    *,
    output: ModelOut,
    options: Annotated[TrainOptions, flags("Model")] = TrainOptions(),
    files: Annotated[TrainFiles, flags("Other files", 2)] = TrainFiles(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Train an ALS model on ratings or on implicit feedback.

    Example: mpirun -n 4 alswr train ratings.csv -o model.h5

    Args:
        input: A file, folder, glob or URL of user, item[, value[, time]] rows.
    """
    with started(running) as group:
        from alswr.api.train import train_model
        from alswr.parallel import stopping

        # The --init model may be replaced: it is read whole first, and nightly runs do just that.
        save = saving(group, running, output, [input, files.validation, files.checkpoint])
        with stopping.deferred(files.checkpoint is not None):
            save(train_model(group, input, reading, options, files))
