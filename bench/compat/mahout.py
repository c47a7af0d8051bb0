"""Mahout 0.13 in Hadoop's local mode beside alswr, as whole commands.

python -m bench.compat.mahout
"""

import os
import subprocess
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import polars as pl

from bench.common import (
    CORES,
    print_table,
    ratings_file,
    run_alswr,
    service,
    side_by_side,
)

MOVIELENS_1M = 6_040, 3_706, 1_000_209
# Otherwise Hadoop looks only every few seconds whether a step has ended.
POLLING = [
    f"-Dmapreduce.client.{name}.pollinterval=20" for name in ("completion", "progressmonitor")
]
# And it would run one task at a time.
PARALLEL = [
    f"-Dmapreduce.local.map.tasks.maximum={CORES}",
    f"-Dmapreduce.local.reduce.tasks.maximum={CORES}",
    f"-Dmapreduce.job.reduces={CORES}",
]


def mahout(job, *words):
    java = [os.environ["ALSWR_TEST_MAHOUT_JAVA"], "-Xmx8g"]
    java += ["-cp", f"{os.environ['ALSWR_TEST_MAHOUT_JARS']}/*"]
    hadoop = [f"-Dhadoop.tmp.dir={Path.cwd()}/hadoop", *POLLING]
    command = [*java, f"org.apache.mahout.cf.taste.hadoop.{job}", *hadoop, *words]
    subprocess.run(command, check=True, capture_output=True)


def seconds_of(ratings, theirs, ours):
    """Both read in.txt. The warm-up has its own folder, as Mahout replaces no output."""
    Path("small").mkdir(exist_ok=True)
    ratings[::50].write_csv("small/in.txt", include_header=False)
    ratings.write_csv("in.txt", include_header=False)

    def in_folder(run, words, folder):
        with chdir(folder):
            return run(*words)

    jobs = {
        "Mahout": partial(in_folder, mahout, theirs),
        "alswr": partial(in_folder, run_alswr, ours),
    }
    return [run.seconds for run in side_by_side(jobs, ".", warm_up=["small"]).values()]


def itembased(ratings):
    flags = ["-i", "in.txt", "-s", "SIMILARITY_LOGLIKELIHOOD"]
    seconds = seconds_of(
        ratings,
        ["item.RecommenderJob", *PARALLEL, *flags, "-o", "theirs"],
        ["mahout", "recommenditembased", *flags, "-o", "ours"],
    )
    lists = [
        sum(part.read_text().count("\n") for part in Path(folder).glob("part-*"))
        for folder in ("theirs", "ours")
    ]
    return "recommenditembased", *seconds, *(f"{count:,} lists" for count in lists)


def als(ratings):
    """The settings of Mahout's own MovieLens example."""
    is_held = np.random.default_rng(0).random(len(ratings)) < 0.1
    train, probe = ratings.filter(~is_held), ratings.filter(is_held)
    for column in ratings.columns[:2]:
        probe = probe.join(train, column, "semi")  # Mahout's evaluator skips unknown ids
    probe.write_csv("probe.txt", include_header=False)

    theirs = "als.ParallelALSFactorizationJob -i in.txt -o als --tempDir t1 --lambda 0.065"
    theirs += f" --numFeatures 20 --numIterations 10 --numThreadsPerSolver {CORES}"
    ours = "train in.txt -o model.h5 --preset mahout --reg 0.065 --factors 20 --iterations 10"
    seconds = seconds_of(train, theirs.split(), ours.split())
    flags = "-i probe.txt -o rmse --tempDir t2 --userFeatures als/U --itemFeatures als/M"
    mahout("als.FactorizationEvaluator", *flags.split())
    errors = float(Path("rmse/rmse.txt").read_text()), unclipped_rmse("model.h5", probe)
    return "parallelALS", *seconds, *(f"RMSE {error:.4f}" for error in errors)


def unclipped_rmse(path, probe):
    *ids, values = (column.to_numpy() for column in probe)
    with h5py.File(path) as model:
        users, items = (
            model[f"{side}/factors"][:][model[f"{side}/id"][:].searchsorted(own)]
            for side, own in zip(("users", "items"), ids, strict=True)
        )
    return float(np.sqrt(np.mean(((users * items).sum(1) - values) ** 2)))


def main():
    ratings = pl.read_csv(ratings_file(*MOVIELENS_1M))
    with service("mahout"), tempfile.TemporaryDirectory() as folder, chdir(folder):
        header = "Job", "Mahout, s", "alswr, s", "Mahout's result", "alswr's result"
        print_table(header, (job(ratings) for job in (itembased, als)))


if __name__ == "__main__":
    main()
