import alswr
from alswr.cli.common import ModelOut, Reading, Running, RunOptions, started
from alswr.io.options import ReadOptions


def fold_in(
    model: str,
    input: str,
    /,
    *,
    output: ModelOut,
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Add new users, items and ratings to an ALS model without training it again.

    Example: alswr fold-in model.h5 today.csv -o updated.h5

    Args:
        model: An ALS model.
        input: A file, folder, glob or URL of the new user, item[, value[, time]] rows.
    """
    with started(running) as run:
        run.model(alswr.fold_in, model, input, reading, output=output)
