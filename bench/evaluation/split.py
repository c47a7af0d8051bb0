"""Times `split` beside Polars copying the same file, which parses and writes but decides nothing.

Run: python -m bench.evaluation.split
"""

import tempfile
from pathlib import Path

from bench.common import (
    print_table,
    ratings_file,
    run_alswr,
    run_python,
    side_by_side,
    small_ratings,
)

COPY = "import sys, polars; polars.scan_csv(sys.argv[1]).sink_csv(sys.argv[2])"
CALL = "import sys, alswr; alswr.split(*sys.argv[1:])"


def with_times(ratings):
    """The ratings, each with a random second of twenty years."""
    import polars as pl

    path = ratings.with_suffix(".times.csv")
    if not path.exists():
        seconds = 10**9 + pl.int_range(pl.len()).hash() % (20 * 365 * 86_400)
        pl.scan_csv(ratings).with_columns(time=seconds).sink_csv(path)
    return path


def runs(folder):
    train, test = folder / "train.csv", folder / "test.csv"

    def split(path, by):
        return run_alswr("split", path, "--train", train, "--test", test, "--by", by)

    jobs = {
        "Polars, copying": lambda path: run_python("-c", COPY, path, train),
        "`--by random`": lambda path: split(path, "random"),
        "`--by random`, from Python": lambda path: run_python("-c", CALL, path, train, test),
        "`--by user`": lambda path: split(path, "user"),
        "Polars, copying with times": lambda path: run_python("-c", COPY, with_times(path), train),
        "`--by time`": lambda path: split(with_times(path), "time"),
    }
    return side_by_side(jobs, ratings_file(), warm_up=[small_ratings()]).items()


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = ((name, run.seconds, run.peak_bytes >> 20) for name, run in runs(Path(folder)))
        print_table(["Job", "Seconds", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
