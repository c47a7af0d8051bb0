"""Data, timing and tables that the benchmarks share."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
SCRATCH = Path(os.environ.get("ALSWR_BENCH_DIR", Path(tempfile.gettempdir(), "alswr-bench")))
REAL_DATA = Path(os.environ.get("ALSWR_TEST_DATA", ROOT.parent / "shared" / "data"))
CORES = len(os.sched_getaffinity(0))


def ratings_file(users=138_493, items=26_744, ratings=20_000_000, ending="csv"):
    """Generated ratings, made once. By default they have the shape of MovieLens 20M."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path = SCRATCH / f"ratings-{users}-{items}-{ratings}.{ending}"
    if not path.exists():
        run_alswr("generate", "-o", path, "--users", users, "--items", items, "--ratings", ratings)
    return path


def ratings_matrix(path):
    """A generated file as SciPy's CSR, whose row and column numbers are the ids less 1."""
    import polars as pl
    import scipy.sparse

    user, item, rating = (column.to_numpy() for column in pl.read_csv(path))
    cells = (user - 1).astype("i4"), (item - 1).astype("i4")
    return scipy.sparse.csr_matrix((rating.astype("f4"), cells))


def best_seconds(function, repeats=3):
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    """The resident memory of the largest process."""
    output: str

    @property
    def facts(self):
        return json.loads(self.output.splitlines()[-1])


def run_python(*words, ranks=None, env=None):
    """Time a whole process, or a whole MPI job."""
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    launcher = [] if ranks is None else [mpiexec, "-n", str(ranks)]
    command = [*launcher, sys.executable, *map(str, words)]
    env = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed")
    return Run(time.perf_counter() - started, usage.ru_maxrss * 1024, output)


def run_alswr(*words, **options):
    return run_python("-m", "alswr", *words, "--quiet", **options)


def print_table(header, rows):
    """As Markdown, ready for the docs."""

    def cell(value):
        return (
            f"{value:,.{0 if abs(value) >= 1000 else 3}f}"
            if isinstance(value, float)
            else str(value)
        )

    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)


def run_parts(parts, names):
    """Call the functions with these names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    for name in names or by_name:
        by_name[name]()
        print()
