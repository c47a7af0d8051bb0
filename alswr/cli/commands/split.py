from typing import Annotated

from alswr.cli.common import Reading, Running, RunOptions, Writing, flags, print_json, started
from alswr.evaluation.options import SplitOptions
from alswr.io.options import ReadOptions, WriteOptions


def split(
    input: str,
    /,
    *,
    train: str,
    test: str,
    options: Annotated[SplitOptions, flags("Splitting")] = SplitOptions(),
    reading: Reading = ReadOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Hold out some rows for a test. The split is the same on any number of ranks.

    Example: alswr split ratings.csv --train train.csv --test test.csv --by user

    Args:
        input: A file, folder, glob or URL of user, item[, value[, time]] rows.
        train: The file or folder for the rows to train on.
        test: The file or folder for the held-out rows.
    """
    with started(running) as group:
        from alswr.api.split import write_split

        counts = write_split(group, input, train, test, options, reading, writing)
        if running.json:
            print_json(group, counts)
