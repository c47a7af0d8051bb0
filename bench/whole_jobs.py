"""Whole jobs, from a CSV to the saved result, beside Spark and beside Polars with `implicit`.

    python -m bench.whole_jobs [als | llr | implicit]...

ALSWR_BENCH_SHARE=0.1 runs them on that share of the users and ratings.
"""

import os
import sys
from dataclasses import replace

import polars as pl

import alswr
from alswr.models.spark import read_spark_sides
from bench.common import SCRATCH, print_table, ratings_file, run_alswr, run_parts, run_python

SHARE = float(os.environ.get("ALSWR_BENCH_SHARE", 1))
HEADER = ["Program", "Seconds", "Ratio", "Peak GB"]
MODEL = SCRATCH / "whole.h5"


def files():
    """20M training rows, and a test file of 2% more."""
    users, training = round(138_493 * SHARE), round(20_000_000 * SHARE)
    paths = [SCRATCH / f"whole-{training}-{name}.csv" for name in ("train", "test")]
    if not all(path.exists() for path in paths):
        rows = pl.read_csv(ratings_file(users, 26_744, training * 51 // 50))
        held = pl.int_range(pl.len()) % 51 == 50
        rows.filter(~held).write_csv(paths[0])
        rows.filter(held).write_csv(paths[1])
    return paths


def warmed(*words):
    """Our command, after a run on a small file has compiled its kernels."""
    run_alswr(words[0], ratings_file(2000, 2000, 300_000), *words[2:])
    return run_alswr(*words)


def row(name, run, ours, *accuracy, peak=None):
    return [
        name,
        run.seconds,
        f"{run.seconds / ours.seconds:.1f}x",
        (peak or run.peak_bytes) / 1e9,
        *accuracy,
    ]


def als():
    training, test = files()
    settings = "--reg", 0.05, "--iterations", 10
    ours = warmed(
        "train", training, "-o", MODEL, "--preset", "spark", "--solver", "cholesky", *settings
    )
    spark = run_python("-m", "bench.spark_jobs", "als", training, SCRATCH / "spark-als", *settings)
    model = alswr.load(MODEL)
    our_rmse = alswr.evaluate(model, test)["rmse"]
    rival = alswr.load(MODEL)
    users, items = read_spark_sides(rival.group, SCRATCH / "spark-als")
    assert users.copy_to(rival.users, rival.user_factors).all()
    assert items.copy_to(rival.items, rival.item_factors).all()
    name = "Spark ({blocks} blocks, {libraries[0]}, {libraries[1]})".format(**spark.facts)
    their_rmse = alswr.evaluate(rival, test)["rmse"]
    rows = [
        row("alswr", ours, ours, f"{our_rmse:.4f}"),
        row(name, spark, ours, f"{their_rmse:.4f}", peak=spark.facts["peak_bytes"]),
    ]
    print_table([*HEADER, "Test RMSE"], rows)


def llr():
    """The two samples of a long history differ, so equality is checked apart, with no cap."""
    training, _ = files()
    folder = SCRATCH / "spark-llr"

    def agreement():
        theirs, mine = pl.read_parquet(folder / "*.parquet"), alswr.load(MODEL).similar(top=50)
        both = mine.join(theirs, on=["id", "rank"], how="full")
        return ((both["score"] / both["score_right"] - 1).abs() < 1e-4).fill_null(False).mean()

    small = ratings_file(2000, 2000, 300_000)
    run_alswr("cooccur", small, "-o", MODEL, "--max-history", 0)
    run_python("-m", "bench.spark_jobs", "llr", small, folder, "--max-history", 0)
    print(f"With no cap, on 300,000 rows, {agreement():.2%} of the ranked scores are equal.\n")
    ours = warmed("cooccur", training, "-o", MODEL)
    spark = run_python("-m", "bench.spark_jobs", "llr", training, folder)
    rival = row("Spark SQL", spark, ours, peak=spark.facts["peak_bytes"])
    print_table(HEADER, [row("alswr", ours, ours), rival])


def implicit():
    training, test = files()
    lists = SCRATCH / "lists.csv"

    def recall():
        hits = pl.read_csv(test).join(pl.read_csv(lists), on=["user", "item"], how="left")
        return (
            f"{hits.group_by('user').agg(pl.col('score').count() / pl.len())['score'].mean():.4f}"
        )

    settings = "--implicit", "--reg", 10, "--alpha", 1, "--iterations", 15
    fitting = warmed("train", training, "-o", MODEL, *settings)
    run_alswr("recommend", MODEL, "--user", 1)
    listing = run_alswr("recommend", MODEL, "-o", lists)
    ours = replace(fitting, seconds=fitting.seconds + listing.seconds)
    rows = [row("alswr", ours, ours, recall(), peak=max(fitting.peak_bytes, listing.peak_bytes))]
    rows.append(
        row(
            "Polars and `implicit`",
            run_python("-m", "bench.implicit_job", training, lists),
            ours,
            recall(),
        )
    )
    print_table([*HEADER, "Recall@10"], rows)


def main(names=()):
    run_parts((als, llr, implicit), names)


if __name__ == "__main__":
    main(sys.argv[1:])
