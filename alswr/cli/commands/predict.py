import alswr
from alswr.cli.common import Out, Reading, Running, RunOptions, Writing, started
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
    """Predict the rating, or give the score, of each user, item pair.

    A pair with an unknown id gets a fallback, such as the biases, and `known` is false for it.

    Example: alswr predict model.h5 pairs.csv -o predictions.csv

    Args:
        model: A model file.
        pairs: A file, folder, glob or URL of user, item rows.
    """
    with started(running) as run:
        run.table(alswr.predict, model, pairs, reading, writing, output=output)
