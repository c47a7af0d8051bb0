"""Mahout 0.13 in Hadoop's local mode beside alswr, as whole commands.

python -m bench.compat.mahout
"""

import os
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import polars as pl

from bench.common import CORES, best_seconds, print_table, ratings_file, run_alswr, service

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


def mahout_seconds(job, *words):
    java = [os.environ["ALSWR_TEST_MAHOUT_JAVA"], "-Xmx8g"]
    java += ["-cp", f"{os.environ['ALSWR_TEST_MAHOUT_JARS']}/*"]
    hadoop = [f"-Dhadoop.tmp.dir={Path.cwd()}/hadoop", *POLLING]
    command = [*java, f"org.apache.mahout.cf.taste.hadoop.{job}", *hadoop, *words]
    return best_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)


def our_seconds(*words):
    """The best of three, so that compiling the kernels is not counted."""
    return min(run_alswr(*words).seconds for _ in range(3))


def itembased(ratings):
    ratings.write_csv("all.txt", include_header=False)
    flags = ["-i", "all.txt", "-s", "SIMILARITY_LOGLIKELIHOOD"]
    theirs = mahout_seconds("item.RecommenderJob", *PARALLEL, *flags, "-o", "theirs")
    ours = our_seconds("mahout", "recommenditembased", *flags, "-o", "ours")
    lists = [
        sum(part.read_text().count("\n") for part in Path(folder).glob("part-*"))
        for folder in ("theirs", "ours")
    ]
    return "recommenditembased", theirs, ours, *(f"{count:,} lists" for count in lists)


def als(ratings):
    """The settings of Mahout's own MovieLens example."""
    is_held = np.random.default_rng(0).random(len(ratings)) < 0.1
    train, probe = ratings.filter(~is_held), ratings.filter(is_held)
    for column in ratings.columns[:2]:
        probe = probe.join(train, column, "semi")  # Mahout's evaluator skips unknown ids
    train.write_csv("train.txt", include_header=False)
    probe.write_csv("probe.txt", include_header=False)

    flags = "-i train.txt -o als --tempDir t1 --lambda 0.065 --numFeatures 20 --numIterations 10"
    job = "als.ParallelALSFactorizationJob"
    theirs = mahout_seconds(job, *flags.split(), "--numThreadsPerSolver", str(CORES))
    flags = "-i probe.txt -o rmse --tempDir t2 --userFeatures als/U --itemFeatures als/M"
    mahout_seconds("als.FactorizationEvaluator", *flags.split())
    flags = "train.txt -o model.h5 --preset mahout --reg 0.065 --factors 20 --iterations 10"
    ours = our_seconds("train", *flags.split())
    errors = float(Path("rmse/rmse.txt").read_text()), unclipped_rmse("model.h5", probe)
    return "parallelALS", theirs, ours, *(f"RMSE {error:.4f}" for error in errors)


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
