"""What a second host gains on a shaped link. It needs root, and two free cores.

python -m bench.parallel.network [iterations | commands | spark]...

One job spans both hosts. It alternates between the first host alone and both together, so that a
busy spell of the machine falls on both sides. The two cores may slow each other, as real hosts do
not. So a third turn runs the whole job on each host at once, with no exchange.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

from bench.common import (
    ROOT,
    SCRATCH,
    print_table,
    ratings_file,
    run_parts,
    side_by_side,
    small_ratings,
    timed,
)
from bench.parallel.hosts import on_hosts, shape_link, two_hosts
from bench.parallel.spark_hosts import timed_spark

SHAPES = {
    "tall": (2_000_000, 20_000, 40_000_000, "parquet"),
    "MovieLens": (138_493, 26_744, 20_000_000),
}
ROUNDS = {"tall": 3, "MovieLens": 5}
SETTINGS = {"explicit": {"reg": 0.1}, "implicit": {"reg": 10, "alpha": 1}}
TIMES = "One host, s", "One beside another, s", "Two, s", "Efficiency", "Against one beside another"


def on_both_hosts(job, *words):
    """The rows that a function of this module yields on the first rank."""
    command = on_hosts(2, "-m", "bench.parallel.network", "--job", job.__name__, *words)
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    with two_hosts(), subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as ranks:
        rows = [json.loads(line) for line in ranks.stdout]
    assert not ranks.returncode
    return rows


class Turns:
    """Times calls on both hosts, and on the first while the second sleeps."""

    def __init__(self):
        from alswr.parallel.world import launched_world

        self.comm = launched_world()

    def link(self, gigabits):
        self.alone(lambda: shape_link(gigabits))

    def alone(self, call):
        seconds = timed(call).seconds if self.comm.rank == 0 else 0.0
        request = self.comm.Ibarrier()
        while not request.Test():
            time.sleep(0.01)
        return seconds

    def together(self, call):
        self.comm.Barrier()
        started = time.perf_counter()
        call()
        self.comm.Barrier()
        return time.perf_counter() - started


def iterating(name, *links):
    from alswr.datasets.dataset import load_dataset
    from alswr.io.options import ReadOptions
    from alswr.models.als.initialization import SearchSpace
    from alswr.models.als.options import TrainOptions
    from alswr.models.als.planning import plan
    from alswr.models.als.trainer import Trainer
    from alswr.parallel.group import Group

    turns, matrices = Turns(), {}

    def read(comm):
        dataset = load_dataset(Group(comm, 1), ratings_file(*SHAPES[name]), ReadOptions())
        matrices[comm is not None] = dataset.matrix("last")

    def start(key, matrix):
        space = SearchSpace.of(matrix, options, implicit=options.implicit)
        trainers[key] = Trainer(matrix, options)
        space.initialize(trainers[key])
        trainers[key].set_objective(space.at({}))
        trainers[key].iterate()

    turns.link(10)
    read(None), read(turns.comm)
    for kind, settings in SETTINGS.items():
        options, trainers, plans = TrainOptions(implicit=kind == "implicit", **settings), {}, {}
        times, moved = {key: [] for key in ("alone", "beside", *links)}, {}
        start("alone", matrices[False])
        for link in links:
            # Each link may choose another layout, which a matrix holds only one of.
            turns.link(link), start(link, replace(matrices[True]))
            plans[link] = plan(matrices[True], 2, options)["seconds_per_iteration"]
        for _ in range(ROUNDS[name]):
            times["alone"].append(turns.alone(lambda: trainers["alone"].iterate()))  # noqa: B023
            times["beside"].append(turns.together(trainers["alone"].iterate))
            for link in links:
                group = trainers[link].group
                turns.link(link)
                before = group.bytes_received
                times[link].append(turns.together(trainers[link].iterate))
                moved[link] = group.bytes_received - before
        for link in links:
            seconds = [statistics.median(times[key]) for key in ("alone", "beside", link)]
            scheme = trainers[link].exchange_methods["users"]
            yield [name, kind, link, scheme, moved[link] / 1e6, *seconds, plans[link]]


def efficiency(one, two):
    return f"{one / two / 2:.0%}"


def efficiencies(one, beside, two):
    return efficiency(one, two), efficiency(beside, two)


def print_iterations(names, *links):
    rows = []
    for name in names:
        ratings_file(*SHAPES[name])
        for *start, planned in on_both_hosts(iterating, name, *links):
            rows.append([*start, *efficiencies(*start[-3:]), planned])
    header = ["Data", "Kind", "Gbit/s", "Users", "MB into a rank"]
    print_table([*header, *TIMES, "`--plan`, s"], rows)


def iterations():
    print_iterations(["MovieLens", "tall"], 1, 10)


def calling():
    """Whole jobs, from the file to the saved result."""
    import alswr

    turns, data = Turns(), ratings_file(*SHAPES["MovieLens"])
    model, table = SCRATCH / "hosts.h5", SCRATCH / "hosts.parquet"
    jobs = {
        "cooccur": partial(alswr.cooccur, output=SCRATCH / "hosts-cooccur.h5"),
        "similar": partial(alswr.similar, top=50, output=table),
        "recommend": lambda _, **ranks: alswr.recommend(model, output=table, **ranks),
        "hybrid": partial(alswr.hybrid, output=SCRATCH / "hosts-hybrid.h5"),
    }
    turns.link(1)
    alswr.train(data, implicit=True, **SETTINGS["implicit"], output=model, comm=turns.comm)

    def alone_and_together(job, ratings):
        both = turns.together(partial(job, ratings, threads=1, comm=turns.comm))
        return turns.alone(partial(job, ratings, threads=1)), both

    for name, job in jobs.items():
        alone_and_together(job, small_ratings())  # a warm-up
        times = [alone_and_together(job, data) for _ in range(1 if name == "hybrid" else 3)]
        yield [name, *map(statistics.median, zip(*times, strict=True))]


def commands():
    ratings_file(*SHAPES["MovieLens"]), small_ratings()
    rows = ([f"`{n}`", *own, efficiency(*own)] for n, *own in on_both_hosts(calling))
    print_table(["Job", "One host, s", "Two, s", "Efficiency"], rows)


def spark():
    """The same objective and iterations, as whole programs, at 1 Gbit/s."""
    settings = "--reg", 0.05, "--iterations", 3

    def ours(hosts, data):
        words = "-m", "alswr", "train", data, "-o", SCRATCH / "hosts.h5", "-q", *settings
        subprocess.run(on_hosts(hosts, *words, "--preset=spark", "--solver=cholesky"), check=True)

    def theirs(hosts, data):
        return timed_spark(hosts, "als", data, SCRATCH / "spark-result", *settings)

    programs = {"alswr": ours, "Spark": theirs}
    jobs = {(name, n): partial(run, n) for name, run in programs.items() for n in (1, 2)}
    with two_hosts():
        shape_link(1)
        runs = side_by_side(jobs, ratings_file(*SHAPES["MovieLens"]), warm_up=[small_ratings()])
    seconds = {name: [runs[name, n].seconds for n in (1, 2)] for name in programs}
    rows = ([name, *own, efficiency(*own)] for name, own in seconds.items())
    print_table(["Program", "One host, s", "Two, s", "Efficiency"], rows)
    _plot(seconds)


def _plot(seconds):
    from matplotlib.figure import Figure

    figure = Figure((6.4, 2.4), layout="constrained")
    axes = figure.subplots()
    for name, own in seconds.items():
        bars = axes.barh([f"{name}, one host", f"{name}, two hosts"], own)
        axes.bar_label(bars, fmt="%.1f s", padding=3)
    axes.set(xlabel="Seconds for three iterations on 20M ratings, at 1 Gbit/s", xmargin=0.15)
    axes.invert_yaxis()
    figure.savefig(ROOT / "docs/benchmarks/hosts.png", dpi=120)


if __name__ == "__main__":
    if sys.argv[1:2] != ["--job"]:
        sys.exit(run_parts(iterations, commands, spark))
    for row in globals()[sys.argv[2]](*sys.argv[3:]):
        if os.environ["PMI_RANK"] == "0":
            print(json.dumps(row), flush=True)
            print(*row, file=sys.stderr)
