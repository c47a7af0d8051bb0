"""Whole jobs, from a CSV to the saved result, beside Spark and beside Polars with `implicit`.

python -m bench.whole_jobs [headline | blocks]...
"""

from itertools import chain

import polars as pl

import alswr
from alswr.compat.spark import read_spark_sides
from bench.common import (
    CORES,
    SCRATCH,
    once_compiled,
    print_table,
    ratings_file,
    run_alswr,
    run_parts,
    run_python,
    split_ratings,
)

MODEL, SPARK_RESULT = SCRATCH / "whole.h5", SCRATCH / "spark-result"


def warmed(command, *words):
    """One run, as for a peer. One that compiles kernels does not count."""
    return once_compiled(lambda: run_alswr(command, *words))


def spark(job, data, *words):
    return run_python("-m", "bench.peers.spark", job, data, SPARK_RESULT, *words)


def row(job, peer, seconds, peaks, accuracy):
    """Seconds and peaks are ours, then the peer's."""
    memory = " / ".join(f"{peak / 1e9:.1f}" for peak in peaks)
    return job, peer, *seconds, f"**{seconds[1] / seconds[0]:.1f}x**", memory, accuracy


def als(folder):
    def rmse(model):
        return f"{alswr.evaluate(model, folder / 'test.csv')['rmse']:.4f}"

    training, settings = folder / "train.csv", ("--reg", 0.05, "--iterations", 10)
    theirs = spark("als", training, *settings)
    assert "JNI" in theirs.facts["libraries"][0], "Spark has no native BLAS"
    jobs = {"ALS-WR, 10 iterations": "auto", "The same with `--solver cholesky`": "cholesky"}
    for job, solver in jobs.items():
        words = "-o", MODEL, "--preset=spark", f"--solver={solver}", *settings
        ours = warmed("train", training, *words)
        model, rival = alswr.load(MODEL), alswr.load(MODEL)
        users, items = read_spark_sides(rival.group, SPARK_RESULT)
        assert users.copy_to(rival.users, rival.user_side.factors).all()
        assert items.copy_to(rival.items, rival.item_side.factors).all()
        figures = (ours.seconds, theirs.seconds), (ours.peak_bytes, theirs.facts["peak_bytes"])
        yield row(job, "Spark MLlib", *figures, f"RMSE {rmse(model)} / {rmse(rival)}")


def llr(folder):
    """The two samples of a long history differ, so equality is checked apart, with no cap."""
    small = ratings_file(2000, 2000, 300_000)
    run_alswr("cooccur", small, "-o", MODEL, "--max-history", 0)
    spark("llr", small, "--max-history", 0)
    found = pl.read_parquet(SPARK_RESULT / "*.parquet")
    both = alswr.load(MODEL).similar(top=50).join(found, on=["id", "rank"], how="full")
    equal = ((both["score"] / both["score_right"] - 1).abs() < 1e-4).fill_null(False).mean()
    ours = warmed("cooccur", folder / "train.csv", "-o", MODEL)
    theirs = spark("llr", folder / "train.csv")
    figures = (ours.seconds, theirs.seconds), (ours.peak_bytes, theirs.facts["peak_bytes"])
    yield row("LLR indicators", "Spark SQL", *figures, f"{equal:.1%} of scores equal")


def implicit(folder):
    def recall(lists):
        lists = pl.read_parquet(folder / lists).rename(
            {"id": "user", "listed": "item"}, strict=False
        )
        hits = pl.read_csv(folder / "test.csv").join(lists, on=["user", "item"], how="left")
        shares = hits.group_by("user").agg(pl.col("score").count() / pl.len())
        return f"{shares['score'].mean():.4f}"

    theirs = run_python("-m", "bench.peers.jobs", "train_and_recommend", folder, 64, 15)
    jobs = {
        "Implicit ALS, 15 iterations, then top 10 for all": "--reg 10 --alpha 1 --iterations 15",
        "The same with no options, its search included": "",
    }
    for job, settings in jobs.items():
        words = folder / "train.csv", "-o", MODEL, "--implicit", *settings.split()
        fitting = warmed("train", *words)
        listing = warmed("recommend", MODEL, "-o", folder / "lists.parquet")
        yield row(
            job,
            "Polars and `implicit`",
            (fitting.seconds + listing.seconds, theirs.seconds),
            (max(fitting.peak_bytes, listing.peak_bytes), theirs.peak_bytes),
            f"Recall@10 {recall('lists.parquet')} / {recall('peer-out.parquet')}",
        )


def headline():
    header = "Job", "Peer", "alswr, s", "Peer, s", "Ratio", "Peak GB", "Accuracy"
    folder = split_ratings()
    print_table(header, chain(als(folder), llr(folder), implicit(folder)))


def blocks():
    """What Spark's ALS takes for three iterations, by its number of blocks."""
    training, counts = split_ratings() / "train.csv", [CORES * n for n in (1, 2, 5)]
    runs = (spark("als", training, "--iterations", 3, "--blocks", count) for count in counts)
    print_table(["Blocks", *map(str, counts)], [["Seconds", *(run.seconds for run in runs)]])


if __name__ == "__main__":
    run_parts(headline, blocks)
