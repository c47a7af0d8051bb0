from typing import Annotated

import alswr
from alswr.cli.common import Reading, Running, RunOptions, Writing, flags, started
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
    with started(running) as run:
        sides = run.call(alswr.split, input, train, test, options, reading, writing)
        if run.json:
            train_side, test_side = (side.row(0, named=True) for side in sides)
            run.print_json(
                {"train": train_side.pop("rows"), "test": test_side["rows"], **train_side}
            )
