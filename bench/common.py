"""Data, timing and tables that the benchmarks share."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
SCRATCH = Path(os.environ.get("ALSWR_BENCH_DIR", Path(tempfile.gettempdir(), "alswr-bench")))
REAL_DATA = Path(os.environ.get("ALSWR_TEST_DATA", ROOT.parent / "shared" / "data"))
CORES = len(os.sched_getaffinity(0))

# A child's peak memory starts at its parent's, so a small process stands between them.
_WATCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(chr(0), time.perf_counter() - started, usage.ru_maxrss)
sys.exit(bool(status))
"""


def ratings_file(users=138_493, items=26_744, ratings=20_000_000, ending="csv"):
    """Generated ratings, made once. By default they have the shape of MovieLens 20M."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path = SCRATCH / f"ratings-{users}-{items}-{ratings}.{ending}"
    if not path.exists():
        run_alswr("generate", "-o", path, "--users", users, "--items", items, "--ratings", ratings)
    return path


def small_ratings():
    """For a warm-up."""
    return ratings_file(3000, 1000, 100_000)


def split_ratings():
    """A folder with train.csv, of 20M generated ratings, and test.csv, of 2% more."""
    import polars as pl

    folder = SCRATCH / "split"
    if not (folder / "test.csv").exists():
        rows = pl.read_csv(ratings_file(ratings=20_400_000))
        held = pl.int_range(pl.len()) % 51 == 50
        folder.mkdir(exist_ok=True)
        rows.filter(~held).write_csv(folder / "train.csv")
        rows.filter(held).write_csv(folder / "test.csv")
    return folder


def ratings_matrix(path):
    """A generated file as SciPy's CSR, whose row and column numbers are the ids less 1."""
    import polars as pl
    import scipy.sparse

    user, item, rating = (column.to_numpy() for column in pl.read_csv(path))
    cells = (user - 1).astype("i4"), (item - 1).astype("i4")
    return scipy.sparse.csr_matrix((rating.astype("f4"), cells))


class Timed(NamedTuple):
    seconds: float
    result: Any


def timed(function, *inputs):
    started = time.perf_counter()
    result = function(*inputs)
    return Timed(time.perf_counter() - started, result)


def best_seconds(function, repeats=3):
    """The shortest of several runs."""
    return min(timed(function).seconds for _ in range(repeats))


def side_by_side(jobs, *inputs, warm_up=None, runs=1):
    """Times the functions of a dictionary alike, and gives each one's quickest run under its key.

    Each is first called untimed, on the inputs `warm_up` or else on the real ones, to import and
    compile. Then they take turns. A job that returns a `Timed` or a `Run` has timed itself.
    """
    for job in jobs.values():
        job(*(warm_up or inputs))
    quickest = {}
    for _ in range(runs):
        for name, job in jobs.items():
            time.sleep(0.3)  # for the last job's threads to stop spinning
            run = timed(job, *inputs)
            if isinstance(run.result, Timed | Run):
                run = run.result
            if name not in quickest or run.seconds < quickest[name].seconds:
                quickest[name] = run
    return quickest


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    """The resident memory of the largest process."""
    output: str

    @property
    def facts(self):
        return json.loads(self.output.splitlines()[-1])


def launcher(ranks, threads):
    if ranks is None:
        return []
    if "SLURM_JOB_ID" in os.environ:
        nodes = int(os.environ["SLURM_JOB_NUM_NODES"])
        per_node = -(-int(os.environ.get("SLURM_NTASKS", nodes)) // nodes)
        used = min(nodes, -(-ranks // per_node))
        return ["srun", "--wait=10", f"--nodes={used}", f"--ntasks={ranks}", f"-c{threads}"]
    return [
        shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec",
        "-n",
        str(ranks),
    ]


def run_python(*words, ranks=None, threads=1, env=None):
    """Time a whole process, or a whole MPI job. `threads` is only for Slurm's sake."""
    command = [*launcher(ranks, threads), sys.executable, *map(str, words)]
    env = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    watched = [sys.executable, "-S", "-c", _WATCHER, *command]
    done = subprocess.run(watched, stdout=subprocess.PIPE, text=True, env=env)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed")
    output, _, usage = done.stdout.rpartition("\0")
    seconds, kilobytes = usage.split()
    return Run(float(seconds), int(kilobytes) * 1024, output)


def run_alswr(*words, **options):
    return run_python("-m", "alswr", *words, "--quiet", **options)


def once_compiled(run):
    """The result of the first run that compiles no kernel."""
    from alswr.kernels.compiling import cache_folder

    def kernels():
        return sorted(cache_folder().parent.rglob("*.nbc"))

    while True:
        before, result = kernels(), run()
        if kernels() == before:
            return result


def print_table(header, rows):
    """As Markdown for the docs, with three digits of each float."""

    def cell(value):
        if not isinstance(value, float):
            return f"{value:,}" if isinstance(value, int) else str(value)
        return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"

    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)


def run_parts(*parts):
    """Call the functions that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    if not by_name.keys() >= set(sys.argv[1:]):
        sys.exit(f"the parts are {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
        print()


@contextmanager
def service(name):
    """Runs one of the tests' servers, with the variables that its script exports."""
    script = ROOT / ".ci" / "services" / f"{name}.sh"
    try:
        exports = subprocess.check_output(["bash", script, "start"], text=True)
        os.environ.update(word.split("=", 1) for word in shlex.split(exports) if "=" in word)
        yield
    finally:
        subprocess.run(["bash", script, "stop"], check=True)
