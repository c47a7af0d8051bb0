"""Times `split` beside Polars copying the same file, which parses and writes but decides nothing.

Run: python -m bench.evaluation.split
"""

import tempfile
from pathlib import Path

from bench.common import SCRATCH, print_table, ratings_file, run_alswr, run_python

COPY = "import sys, polars; polars.scan_csv(sys.argv[1]).sink_csv(sys.argv[2])"
CALL = "import sys, alswr; alswr.split(*sys.argv[1:])"


def timed_ratings():
    """The generated ratings, each with a random second of twenty years."""
    import polars as pl

    path = SCRATCH / "ratings-with-times.csv"
    if not path.exists():
        seconds = 10**9 + pl.int_range(pl.len()).hash() % (20 * 365 * 86_400)
        pl.scan_csv(ratings_file()).with_columns(time=seconds).sink_csv(path)
    return path


def runs(folder):
    plain, timed = ratings_file(), timed_ratings()
    train, test = folder / "train.csv", folder / "test.csv"
    outputs = "--train", train, "--test", test
    small = ratings_file(100, 100, 1000)
    run_alswr("split", small, *outputs)  # compiles the kernels

    yield "Polars, copying", run_python("-c", COPY, plain, train)
    yield "`--by random`", run_alswr("split", plain, *outputs)
    yield "`--by random`, from Python", run_python("-c", CALL, plain, train, test)
    yield "`--by user`", run_alswr("split", plain, *outputs, "--by", "user")
    yield "Polars, copying with times", run_python("-c", COPY, timed, train)
    yield "`--by time`", run_alswr("split", timed, *outputs, "--by", "time")


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = ((name, run.seconds, run.peak_bytes >> 20) for name, run in runs(Path(folder)))
        print_table(["Job", "Seconds", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
