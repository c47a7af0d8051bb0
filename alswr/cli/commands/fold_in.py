from alswr.cli.common import ModelOut, Reading, Running, RunOptions, saving, started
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
    with started(running) as group:
        from alswr.api.fold_in import fold_into
        from alswr.api.load import load_model

        save = saving(group, running, output, [input])
        save(fold_into(load_model(group, model), input, reading))
