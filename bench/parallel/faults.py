"""Kills training at random moments, and checks what is left and what the same command then gives.

python -m bench.parallel.faults [KILLS [SEED]]
"""

import json
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

from bench.common import ROOT, print_table, ratings_file
from bench.processes import PATIENCE_SECONDS, kill_and_wait, ranks_among

STAGES = ("reading", "solving", "checkpointing", "checkpointing again", "saving")
VICTIMS = ("one rank", "the whole job")
OLD_MODEL = (ROOT / "tests/released/version1/explicit-integer.h5").read_bytes()


class Job:
    """One attempt at training, in a folder of its own."""

    def __init__(self, folder, data, ranks):
        self.folder, self.log = folder, folder.with_suffix(".log")
        words = ["train", data, "-o", "model.h5", "--checkpoint", "saved", "--json"]
        words += ["--factors", "32", "--reg", "0.1", "--iterations", "8"]
        mpiexec = Path(sys.executable).with_name("mpiexec")
        command = [mpiexec, "-n", str(ranks), sys.executable, "-m", "alswr", *words]
        env = {**os.environ, "PYTHONPATH": str(ROOT)}
        self.output = folder.with_suffix(".json")
        with self.log.open("w") as log, self.output.open("w") as output:
            self.process = psutil.Popen(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=log
            )

    def stage(self):
        """Judged from outside, by the log and by the unfinished files."""
        log = self.log.read_text()
        for stage, name in ("checkpointing", "saved"), ("saving", "model.h5"):
            if any(self.folder.glob(f".alswr-*-{name}")):
                return stage + " again" * (name == "saved" and (self.folder / name).exists())
        if "Iteration 1:" in log:
            return "solving" if "Iteration 8:" not in log else "between stages"
        return "reading" if "Reading" in log and "ratings of" not in log else "between stages"

    def kill(self, stage, victim, chance):
        """Returns the stage that the kill really fell in."""
        deadline, family, asked = time.monotonic() + PATIENCE_SECONDS, [], False
        while self.stage() != stage and self.process.poll() is None:
            assert time.monotonic() < deadline, f"never reached {stage}"
            if not family and "Reading" in self.log.read_text():
                family = self.process.children(recursive=True)
            if stage == "checkpointing again" and not asked and (self.folder / "saved").exists():
                asked = True  # so short a job would not save twice by itself
                with suppress(psutil.NoSuchProcess):
                    ranks_among(self.process.children(recursive=True))[0].send_signal(
                        signal.SIGUSR1
                    )
            time.sleep(0.0005)
        time.sleep(chance.uniform(0, 0.1 if stage == "solving" else 0.005))
        with suppress(psutil.NoSuchProcess):
            family = family or self.process.children(recursive=True)
        if self.process.poll() is not None:
            return "too late"
        rank = chance.choice(ranks_among(family)) if victim == "one rank" else None
        kill_and_wait(self.process, family, rank)
        return self.stage()

    def finish(self):
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.log.read_text()
        assert [path.name for path in self.folder.iterdir()] == ["model.h5"]
        return json.loads(self.output.read_text())


def tables_of(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}


def difference(path, reference):
    """The largest of any table's differences, as a share of its scale, which is 1 for zeros."""
    found, right = tables_of(path), tables_of(reference)
    if found.keys() != right.keys() or any(found[n].shape != right[n].shape for n in right):
        return math.inf
    shares = [
        np.abs(found[name] - table).max() / (np.abs(table).max() or 1)
        for name, table in right.items()
        if not np.array_equal(found[name], table)
    ]
    return float(np.max(shares, initial=0))


def campaign(scratch, kills, seed):
    """Yields each kill's stage and victim, the iteration resumed from, and the difference."""
    chance, data = random.Random(seed), ratings_file(30_000, 2_000, 400_000)
    (scratch / "unbroken").mkdir()
    Job(scratch / "unbroken", data, 2).finish()
    reference = scratch / "unbroken/model.h5"
    for number in range(kills):
        folder = scratch / f"kill-{number}"
        folder.mkdir()
        model = folder / "model.h5"
        model.write_bytes(OLD_MODEL)
        victim = chance.choice(VICTIMS)
        job = Job(folder, data, chance.randint(2, 3))
        stage = job.kill(STAGES[number % len(STAGES)], victim, chance)
        assert model.read_bytes() == OLD_MODEL or difference(model, reference) < 1e-4
        facts = Job(folder, data, chance.randint(1, 3)).finish()
        gap = difference(model, reference)
        assert gap < 1e-4
        yield stage, victim, facts["resumed_from"], gap


def main(kills=50, seed=0):
    with tempfile.TemporaryDirectory() as scratch:
        results = list(campaign(Path(scratch), int(kills), int(seed)))
    counts = Counter(result[:2] for result in results)
    rows = [
        [
            stage,
            *(counts[stage, victim] for victim in VICTIMS),
            sum(result[2] > 0 for result in results if result[0] == stage),
            f"{max(result[3] for result in results if result[0] == stage):.1e}",
        ]
        for stage in sorted({result[0] for result in results})
    ]
    print_table(
        ["Killed while", *map(str.capitalize, VICTIMS), "Resumed", "Largest difference"], rows
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
