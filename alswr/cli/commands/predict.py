from alswr.cli.common import Out, Reading, Running, RunOptions, Writing, started, table_writer
from alswr.io.options import ReadOptions, WriteOptions


def predict(
    model: str,
    pairs: str,
    /,
    *,
    output: Out = None,
    reading: Reading = ReadOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Predict the rating of each user, item pair.

    A pair with an unknown id falls back on the biases, and is marked in the column `known`.

    Example: alswr predict model.h5 pairs.csv -o predictions.csv

    Args:
        model: A model file.
        pairs: A file, folder, glob or URL of user, item rows.
    """
    with started(running) as group:
        from alswr.api.load import load_model

        write = table_writer(group, running, output, writing, [model, pairs, reading])
        write([load_model(group, model, only_factors=True).predictions(pairs, reading)])
