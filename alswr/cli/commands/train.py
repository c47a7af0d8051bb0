from typing import Annotated

from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, print_json, started
from alswr.options.reading import ReadOptions
from alswr.options.training import TrainFiles, TrainOptions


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
        from alswr.io.files import check_writable
        from alswr.io.places import shown

        with group.agreed():
            if group.is_root:
                check_writable(output, [input, files.validation])
        model = train_model(group, input, reading, options, files)
        model.save(output)
        group.say(f"Saved {shown(output)}")
        if running.json:
            print_json(group, model.training)
