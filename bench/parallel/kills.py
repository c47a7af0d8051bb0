"""Kills every long command at random moments, on two hosts. It needs root.

python -m bench.parallel.kills [KILLS [SEED]]
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import polars as pl
import psutil

import alswr
from bench.common import ROOT, print_table, ratings_file
from bench.parallel.faults import OLD_MODEL, difference
from bench.parallel.hosts import on_hosts, shape_link, two_hosts
from bench.processes import PATIENCE_SECONDS, is_alive, kill_and_wait, ranks_among, wait_until

OLD_TABLE = b"an,earlier\nwhole,table\n"
_FIT = "--iterations 6 --exchange home --checkpoint saved -o out.h5"
COMMANDS = {
    "train, by Gram matrices": f"train ../ratings.csv --reg 0.1 --solver cholesky {_FIT}",
    "train, by gradients": f"train ../ratings.csv --implicit --reg 10 --alpha 1 {_FIT}",
    "hybrid": "hybrid ../few.csv --parts indicators --checkpoint saved -o out.h5",
    "cooccur": "cooccur ../ratings.csv -o out.h5",
    "svd": "svd ../ratings.csv --rank 16 -o out.h5",
    "fold-in": "fold-in ../model.h5 ../few.csv -o out.h5",
    "similar": "similar ../ratings.csv --top 100 -o out.csv",
    "recommend": "recommend ../model.h5 --top 50 -o out.csv",
    "cluster": "cluster ../model.h5 --of users --clusters 50 -o out.csv",
    "split": "split ../ratings.csv --train out.csv --test other.csv",
}


def started(folder, words):
    """The job, once its first rank has spoken."""
    command = on_hosts(2, "-m", "alswr", *words.split(), "--verbose")
    log, env = folder.with_suffix(".log"), {**os.environ, "PYTHONPATH": str(ROOT)}
    with log.open("w") as stream:
        options = {"stdin": subprocess.DEVNULL, "stdout": stream, "stderr": stream}
        job = psutil.Popen(command, cwd=folder, env=env, **options)

    def has_spoken():
        said = log.read_text()
        return "Reading" in said or "Kernels" in said

    wait_until(lambda: has_spoken() or job.poll() is not None, pause=0.002)
    assert has_spoken(), log.read_text()
    return job


def finished(folder, words):
    """The seconds from the first words to the end."""
    job, began = started(folder, words), time.monotonic()
    assert job.wait(PATIENCE_SECONDS) == 0, folder.with_suffix(".log").read_text()
    return time.monotonic() - began


def is_killed(folder, words, seconds, chance):
    """Kills one rank or the whole job, unless it has ended. Fails on a hang."""
    job = started(folder, words)
    time.sleep(chance.uniform(0, seconds))
    family = job.children(recursive=True)
    if len(ranks := list(filter(is_alive, ranks_among(family)))) < 2:
        assert job.wait(PATIENCE_SECONDS) == 0
        return False
    kill_and_wait(job, family, chance.choice([chance.choice(ranks), None]))
    return True


def is_whole(path, reference):
    if path.suffix == ".csv":
        return path.read_bytes() == reference.read_bytes()
    alswr.load(path)  # which checks its sums
    return difference(path, reference) == 0


def outcomes(scratch, words, kills, chance):
    """Counts what the kills leave. With a checkpoint, the same command must then end bit-equal."""
    name, old = ("out.h5", OLD_MODEL) if "out.h5" in words else ("out.csv", OLD_TABLE)
    folder, reference, found = scratch / "job", scratch / f"whole-{name}", Counter()

    def cleared():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / name).write_bytes(old)
        return folder

    seconds = min(finished(cleared(), words) for _ in range(2))  # the first may compile
    shutil.copy(folder / name, reference)
    while found["old"] + found["new"] < kills:
        if not is_killed(cleared(), words, seconds, chance):
            continue
        is_old = (folder / name).read_bytes() == old
        assert is_old or is_whole(folder / name, reference), words
        found["old" if is_old else "new"] += 1
        if (folder / "saved").exists():
            finished(folder, words)
            assert is_whole(folder / name, reference), words
            found["resumed"] += 1
    return found["old"], found["new"], found["resumed"]


def main(kills=200, seed=0):
    chance, each = random.Random(int(seed)), -(-int(kills) // len(COMMANDS))
    with tempfile.TemporaryDirectory() as name, two_hosts():
        scratch, ratings = Path(name), pl.read_csv(ratings_file(30_000, 2_000, 400_000))
        ratings.write_csv(scratch / "ratings.csv")
        ratings.head(20_000).write_csv(scratch / "few.csv")
        alswr.train(ratings, reg=0.1, iterations=2, output=scratch / "model.h5")
        shape_link(1)
        rows = ([own, *outcomes(scratch, words, each, chance)] for own, words in COMMANDS.items())
        print_table(["Command", "Old output left", "New output whole", "Resumed, bit-equal"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
