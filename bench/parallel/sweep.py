"""Strong and weak scaling of training over ranks, threads, factors and sizes.

    python -m bench.parallel.sweep FOLDER --ranks 1 2 4 [--threads 1] [--factors 16 64] [--spark]
                                 [--input FILE | --ratings 2000000 20000000 [--weak]]

Runs are repeated and interleaved, and each is kept in FOLDER, so the same command resumes. It
writes table.md and scaling.png there. Inside a Slurm allocation it starts ranks with srun.
"""

import argparse
import itertools
import json
import os
import statistics
import tempfile
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

from bench.common import CORES, print_table, ratings_file, run_alswr, run_python

PHASES = "reading", "partitioning", "solving", "exchange", "waiting"
REG = 0.05


class Point(NamedTuple):
    program: str
    ratings: int
    """In a weak sweep, for each core. 0 for the user's own input."""
    factors: int
    ranks: int
    threads: int

    @property
    def cores(self):
        return self.ranks * self.threads


def points(given):
    sizes = [0] if given.input else given.ratings
    grid = itertools.product(sizes, given.factors, given.ranks, given.threads)
    ours = [Point("alswr", *values) for values in grid]
    rivals = {Point("Spark", own.ratings, own.factors, 1, own.cores) for own in ours if given.spark}
    return ours + sorted(rivals)


def measure(point, given):
    ratings = point.ratings * (point.cores if given.weak else 1)
    data = given.input or ratings_file(max(1, ratings // 144), 26_744, ratings)
    settings = "--factors", point.factors, "--reg", REG, "--iterations", given.iterations
    if point.program == "Spark":
        master = "--master", given.master.format(cores=point.cores)
        words = "als", data, given.folder / "spark-model", *settings, *master
        return {"seconds": run_python("-m", "bench.peers.spark", *words).seconds}
    words = "train", data, "-o", given.folder / "model.h5", "--no-bias", "--json", *settings
    words += "--solver", "cholesky"  # as Spark solves
    run = run_alswr(*words, "--threads", point.threads, ranks=point.ranks, threads=point.threads)
    spent = {
        name: statistics.mean(rank[key] for rank in run.facts["rank_seconds"])
        for name, key in (("solving", "compute"), ("exchange", "exchange"), ("waiting", "wait"))
    }
    return {"seconds": run.seconds, **run.facts["phase_seconds"], **spent}


def collect(given):
    """Each point's median figures. All points run once before any runs again."""
    job = {name: str(getattr(given, name)) for name in ("input", "weak", "iterations", "master")}
    record = given.folder / "sweep.json"
    if record.exists() and json.loads(record.read_text()) != job:
        raise SystemExit(f"{given.folder} holds a sweep of another job; choose another folder")
    record.write_text(json.dumps(job))
    runs = defaultdict(list)
    warmed = set()
    for repeat, point in itertools.product(range(given.repeats), points(given)):
        path = given.folder / ("-".join(map(str, (*point, repeat))) + ".json")
        if not path.exists():
            if point.program not in warmed:
                measure(point, given)  # compiles the kernels and fills the file cache
                warmed.add(point.program)
            path.with_suffix(".part").write_text(json.dumps(measure(point, given)))
            path.with_suffix(".part").replace(path)
        runs[point].append(json.loads(path.read_text()))
    return {
        point: {name: statistics.median(run[name] for run in own) for name in own[0]}
        for point, own in runs.items()
    }


def with_speedups(results, given):
    """Against the same job on the fewest cores. A run on more cores than exist gets none."""
    for point, figures in results.items():
        base = min((other for other in results if other[:3] == point[:3]), key=lambda p: p.cores)
        if point.cores <= given.cores:
            ratio, more = results[base]["seconds"] / figures["seconds"], point.cores / base.cores
            figures["speedup"] = ratio * more if given.weak else ratio
            figures["efficiency"] = figures["speedup"] / more
    return results


def show(results):
    def row(point, figures):
        scaling = ["oversubscribed", ""]
        if "speedup" in figures:
            scaling = [f"{figures['speedup']:.2f}", f"{figures['efficiency']:.0%}"]
        return [
            point.program,
            point.ratings or "",
            *point[2:],
            figures["seconds"],
            *scaling,
            *(figures.get(name, "") for name in PHASES),
        ]

    header = [*Point._fields, "seconds", "speedup", "efficiency", *PHASES]
    print_table([name.capitalize() for name in header], itertools.starmap(row, results.items()))


def plot(results, path):
    from matplotlib.figure import Figure

    lines = defaultdict(list)
    for point, figures in results.items():
        if "speedup" in figures:
            threads = f", {point.threads} a rank" * (point.program == "alswr" and point.threads > 1)
            size = f", {point.ratings / 1e6:g}M" * bool(point.ratings)
            lines[f"{point.program}{size}, {point.factors} factors{threads}"].append(
                (point.cores, figures)
            )
    cores = sorted({count for line in lines.values() for count, _ in line})
    ideals = {
        "seconds": None,
        "speedup": [n / cores[0] for n in cores],
        "efficiency": [1] * len(cores),
    }
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (name, ideal) in zip(figure.subplots(1, 3), ideals.items(), strict=True):
        for label, line in lines.items():
            axes.plot([n for n, _ in line], [own[name] for _, own in line], "o-", label=label)
        if ideal:
            axes.plot(cores, ideal, "--", color="grey", label="ideal")
        axes.set(xlabel="cores", title=name.capitalize(), xticks=cores, ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(path, dpi=90)


def main(words=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?", help="by default a new temporary one")
    parser.add_argument("--plot", type=Path, help="in place of scaling.png in the folder")
    parser.add_argument("--input", help="your own ratings, in place of generated ones")
    tasks = int(os.environ.get("SLURM_NTASKS", CORES))
    threads = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    ranks = sorted({tasks, *(2**n for n in range(tasks.bit_length()))})
    lists = {"ratings": [20_000_000], "factors": [64], "ranks": ranks, "threads": [threads]}
    for name, default in lists.items():
        parser.add_argument(f"--{name}", type=int, nargs="+", default=default)
    for name, default in {"iterations": 10, "repeats": 3, "cores": tasks * threads}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--weak", action="store_true", help="--ratings are for each core")
    parser.add_argument("--spark", action="store_true", help="also run Spark on as many cores")
    parser.add_argument("--master", default="local[{cores}]")
    given = parser.parse_args(words)
    if given.weak and given.input:
        parser.error("--weak needs generated data")
    given.folder = given.folder or Path(tempfile.mkdtemp(prefix="alswr-sweep-"))
    given.folder.mkdir(parents=True, exist_ok=True)
    results = with_speedups(collect(given), given)
    with (given.folder / "table.md").open("w") as table, redirect_stdout(table):
        show(results)
    show(results)
    plot(results, given.plot or given.folder / "scaling.png")


if __name__ == "__main__":
    main()
