"""Every command and Python function beside its best peer, on shapes that nothing was tuned on.

python -m bench.wide [SHAPE]... [--jobs JOB...]
"""

import argparse
import os
import sys
from functools import cache, partial
from typing import NamedTuple

import polars as pl

import alswr
from bench.common import (
    SCRATCH,
    best_seconds,
    once_compiled,
    print_table,
    ratings_file,
    run_alswr,
    run_python,
)
from bench.peers import jobs as peer_jobs
from bench.peers.neighbors import COSINE

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
}
# If no side's process takes longer, every side runs so many times, and its best counts.
_SHORT_SECONDS, _SHORT_RUNS = 2.5, 3
_MOST_ITEMS_FOR_EASE = 15_000


class Shape(NamedTuple):
    title: str
    size: tuple = (30_000, 12_000, 3_000_000)
    factors: int = 64
    iterations: int = 10
    change: str | None = None
    env: dict | None = None
    jobs: tuple = ()
    """All of them, if empty."""


class Job(NamedTuple):
    command: str
    inputs: list
    options: dict
    peers: list


_WITH_FACTORS = "train_implicit", "train_explicit", "recommend", "evaluate", "predict", "explain"
_WITH_FACTORS += "fold_in", "similar_factors", "cluster", "export"
SHAPES = {
    "small": Shape("100,000 ratings", (700, 9_000, 100_000)),
    "text": Shape("text ids", change="text"),
    "wide": Shape("8,000 users, 60,000 items", (8_000, 60_000, 2_000_000)),
    "thin": Shape("5 ratings a user", (400_000, 10_000, 2_000_000)),
    "bestseller": Shape("an item that all rated", (150_000, 10_000, 3_000_000), change="everybody"),
    "8": Shape("8 factors", factors=8, jobs=_WITH_FACTORS),
    "512": Shape("512 factors", factors=512, jobs=_WITH_FACTORS),
    "avx2": Shape("AVX2", env=AVX2),
    "large": Shape("200M ratings", (1_384_930, 26_744, 200_000_000), iterations=3),
}


def folder_of(name):
    """The test is a fifth of some users' rows. The new users are copies of every hundredth."""
    shape, folder = SHAPES[name], SCRATCH / f"wide-{name}"
    if (folder / "new.csv").exists():
        return folder
    rows = pl.scan_csv(ratings_file(*shape.size))
    if shape.change == "everybody":
        extra = rows.unique("user").with_columns(item=pl.lit(shape.size[1] + 1, pl.Int64))
        rows = pl.concat([rows, extra])
    user, item = pl.col("user"), pl.col("item")
    is_test = (user % (100 if name == "large" else 5) == 0) & ((user + item) % 5 == 0)
    new = rows.filter(user % 100 == 1).with_columns(user + shape.size[0])
    folder.mkdir(exist_ok=True)
    sides = {"train": rows.filter(~is_test), "test": rows.filter(is_test), "new": new}
    for side, own in sides.items():
        if shape.change == "text":
            own = own.with_columns(pl.format("u-{}", user), item=pl.format("sku-{}", item))
        own.sink_csv(folder / f"{side}.csv")
    return folder


def jobs_of(shape):
    """The models come first, for the jobs that follow."""
    size = {"factors": shape.factors, "iterations": shape.iterations}
    implicit = {"implicit": True, "reg": peer_jobs.REG, "alpha": 1, "output": "model.h5"}
    explicit = {"reg": peer_jobs.EXPLICIT_REG, "output": "explicit.h5"}
    pair = {"user": "u-1", "item": "sku-1"} if shape.change == "text" else {"user": 1, "item": 1}
    table, ratings, model = {"output": "out.parquet"}, ["train.csv"], ["model.h5"]
    clusters = {"clusters": peer_jobs.CLUSTERS, "iterations": shape.iterations}
    rivals = ["similaripy"] if shape is SHAPES["large"] else COSINE
    jobs = {
        "train_implicit": ("train", ratings, size | implicit),
        "train_explicit": ("train", ratings, size | explicit),
        "recommend": ("recommend", model, table),
        "evaluate": ("evaluate", [*model, "test.csv"], {}),
        "predict": ("predict", [*model, "test.csv"], table),
        "explain": ("explain", model, pair | {"top": 10}),
        "fold_in": ("fold_in", [*model, "new.csv"], {"output": "folded.h5"}),
        "similar_factors": ("similar", model, table),
        "cluster": ("cluster", model, table | clusters),
        "export": ("export", model, table),
        "similar": ("similar", ratings, table | {"top": 50}),
        "cooccur": ("cooccur", ratings, {"output": "cooccur.h5"}),
        "hybrid": ("hybrid", ratings, {"output": "hybrid.h5"}),
        "svd": ("svd", ratings, {"rank": shape.factors, "output": "svd.h5"}),
        "info": ("info", ratings, {}),
        "split": ("split", ratings, {"train": "a.csv", "test": "b.csv"}),
    }
    if shape.size[1] > _MOST_ITEMS_FOR_EASE:
        del jobs["hybrid"]
    peers = dict.fromkeys(["similar", "cooccur"], [f"{peer}:50" for peer in rivals])  # noqa: RUF024
    return {name: Job(*jobs[name], peers.get(name, [name])) for name in shape.jobs or jobs}


def call(job):
    """The Python function, and then saving what it returns."""
    options = dict(job.options)
    output = None if job.command == "export" else options.pop("output", None)
    result = getattr(alswr, job.command)(*job.inputs, **options)
    if output:
        (result.save if output.endswith(".h5") else result.write_parquet)(output)


def command(job, env):
    flags = (f"--{name}" + f"={own}" * (own is not True) for name, own in job.options.items())
    return run_alswr(job.command.replace("_", "-"), *job.inputs, *flags, env=env).seconds


def measure(name, wanted):
    """For each job: the call's seconds, the command's, the peer's work's, and its process's."""
    shape = SHAPES[name]
    os.chdir(folder_of(name))

    @cache
    def peer(job, calls, turn):
        words = job, ".", shape.factors, shape.iterations, calls
        return run_python("-m", "bench.peers.jobs", *words, env=shape.env)

    for job, own in jobs_of(shape).items():
        if wanted and job not in wanted:
            continue
        commands = [once_compiled(partial(command, own, shape.env))]
        rival = min(own.peers, key=lambda one: peer(one, 1, 0).seconds)
        runs = _SHORT_RUNS if max(commands[0], peer(rival, 1, 0).seconds) < _SHORT_SECONDS else 1
        commands += [command(own, shape.env) for _ in range(runs - 1)]
        calling = "-m", "bench.wide", name, "--calls", runs, "--jobs", job
        seconds = (
            run_python(*calling, env=shape.env).facts,
            min(commands),
            peer(rival, runs, 0).facts["seconds"],
            min(peer(rival, 1, turn).seconds for turn in range(runs)),
        )
        print(name, job, *(f"{own:.3f}" for own in seconds), file=sys.stderr, flush=True)
        yield job, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--jobs", nargs="*", default=[])
    parser.add_argument("--calls", type=int, help="print only the best of so many calls of one job")
    given = parser.parse_args()
    if given.calls:
        job = jobs_of(SHAPES[given.shapes[0]])[given.jobs[0]]
        getattr(alswr, job.command)  # its imports
        print(best_seconds(partial(call, job), given.calls))
        return
    results = {name: dict(measure(name, given.jobs)) for name in given.shapes or SHAPES}
    jobs = dict.fromkeys(job for own in results.values() for job in own)
    header = ["Job", *(SHAPES[name].title for name in results)]

    def ratios(call, command, work, process):
        return f"{work / call:.1f} / {process / command:.1f}"

    for cell in ratios, lambda call, command, *_: f"{call:.2f} / {command:.2f}":
        rows = (
            [job.replace("_", " "), *(cell(*o[job]) if job in o else "" for o in results.values())]
            for job in jobs
        )
        print_table(header, rows)
        print()


if __name__ == "__main__":
    main()
