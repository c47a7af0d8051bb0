"""Memory and traffic across ranks, beside the cost model.

python -m bench.parallel.clusters [memory | traffic | checkpoints | large | projection | hosts]...
"""

import statistics
import sys
import tempfile
from pathlib import Path
from unittest import mock

from bench.common import print_table, ratings_file, run_alswr, run_parts, small_ratings, timed

TALL = 2_000_000, 20_000, 40_000_000
MOVIELENS = 138_493, 26_744, 20_000_000
LARGE = MOVIELENS, (1_384_930, 26_744, 200_000_000), (1_800_000, 136_000, 717_000_000)


def train(shape, factors, iterations, ranks=None, *more):
    data = ratings_file(*shape)
    with tempfile.TemporaryDirectory() as folder:
        words = "train", data, "-o", Path(folder, "model.h5"), "--explicit", "--reg", 0.1, "--json"
        settings = "--factors", factors, "--iterations", iterations
        return run_alswr(*words, *settings, *more, ranks=ranks)


def plan(shape, factors, ranks, running=None):
    words = "info", ratings_file(*shape), "--plan", "--factors", factors, "--ranks", ranks, "--json"
    return run_alswr(*words, "--threads", 1, ranks=running).facts["plan"]


def own_bytes(factors, ranks=None):
    """The interpreter, the libraries and MPI: the peak of a tiny job whose kernels are cached."""
    tiny = (500, 100, 5000), factors, 1
    train(*tiny, ranks and min(ranks, 2), "--exchange", "home")
    return train(*tiny, ranks).peak_bytes


def memory(factors=64):
    rows, first = [], None
    for ranks in 1, 8, 32:
        own, peak = own_bytes(factors, ranks), train(TALL, factors, 1, ranks).peak_bytes
        first = first or peak - own
        print(ranks, own, peak, file=sys.stderr)
        planned = plan(TALL, factors, ranks)["memory_per_rank"]
        rows.append(
            [ranks, *(round(b / 1e6) for b in (own, peak, planned)), f"{(peak - own) / first:.0%}"]
        )
    print_table(["Ranks", "Own, MB", "Peak, MB", "`info --plan`, MB", "Share above own"], rows)


def traffic(factors=64, ranks=2):
    """A run's bytes, less those of a run with one iteration fewer."""
    rows = []
    for shape in (
        (14_000, 2_700, 2_000_000),
        (200_000, 2_000, 4_000_000),
        (400_000, 2_000, 8_000_000),
    ):
        one, two = (train(shape, factors, iterations, ranks).facts for iterations in (1, 2))
        moved = two["solving_bytes"] - one["solving_bytes"]
        planned = plan(shape, factors, ranks, ranks)["traffic_per_iteration"]
        name, methods = f"{shape[0]:,} × {shape[1]:,}", " / ".join(two["exchange"].values())
        rows.append([name, ranks, methods, moved / 1e6, planned / 1e6])
    header = ["Users × items", "Ranks", "Users / items", "Measured, MB", "`info --plan`, MB"]
    print_table(header, rows)


def checkpoints(iterations=30):
    """Time inside the checkpoint's functions, which the noise between two runs would hide."""
    import alswr
    from alswr.models import checkpoint

    def watched(owner, name, times):
        original = getattr(owner, name)
        return mock.patch.object(owner, name, lambda *a: times.append(timed(original, *a).seconds))

    data, fingerprints, saves = ratings_file(*MOVIELENS), [], []
    with tempfile.TemporaryDirectory() as folder:
        alswr.train(small_ratings(), reg=0.1, solver="cholesky", checkpoint=f"{folder}/warm-up")
        options = {"reg": 0.1, "iterations": iterations, "checkpoint": f"{folder}/saved"}
        options["solver"] = "cholesky"
        with (
            watched(checkpoint.CheckpointFile, "__init__", fingerprints),
            watched(checkpoint, "write_model", saves),
        ):
            seconds = timed(lambda: alswr.train(data, **options)).seconds
    share = f"{sum(fingerprints + saves) / seconds:.1%}"
    row = [seconds, sum(fingerprints), len(saves), sum(saves), share]
    print_table(["Run, s", "Fingerprint, s", "Saves", "Saving, s", "Share"], [row])


def large(factors=64):
    own, rows = own_bytes(factors), []
    for shape in LARGE:
        run, ratings = train(shape, factors, 3, None, "--solver", "cholesky"), shape[2]
        seconds = statistics.median(run.facts["iteration_seconds"])
        per_rating = seconds / ratings * 1e9, (run.peak_bytes - own) / ratings
        rows.append([f"{ratings:,}", run.seconds, seconds, run.peak_bytes / 1e9, *per_rating])
    header = ["Ratings", "Run, s", "Iteration, s", "Peak GB", "ns a rating", "Bytes a rating"]
    print_table(header, rows)


def even_workload(users, items, ratings, ranks, solver, threads):
    from alswr.models.als.costs import Lengths, Workload
    from alswr.models.als.planning import typical_objective

    sides = Lengths.even(users, ratings), Lengths.even(items, ratings)
    return Workload(*sides, ranks, 64, typical_objective(implicit=False), solver, threads=threads)


def projection():
    """Arithmetic only, for rows of equal length, 16 threads a rank and 10 Gbit/s."""
    from alswr.models.als.schemes import choose
    from alswr.parallel.link import Link

    rows = []
    for ranks in (64, 256, 1024):
        for solver in "auto", "cholesky":
            work = even_workload(1e9, 1e7, 1e11, ranks, solver, 16)
            costs = choose(work, Link(1.25e9))
            sizes = costs.memory_per_rank / 1e9, costs.traffic_per_iteration / ranks / 1e9
            rows.append(
                [ranks, solver, costs.exchange["users"], *sizes, costs.seconds_per_iteration]
            )
    header = ["Ranks", "Solver", "Users", "GB a rank", "GB into a rank an iteration", "Seconds"]
    print_table(header, rows)


def hosts():
    """Arithmetic only: how many hosts of 16 cores are worth having, by `auto` / `cholesky`."""
    from alswr.models.als.costs import Speeds
    from alswr.models.als.planning import ranks_worth_having
    from alswr.parallel.link import Link

    def worth(shape, gigabits):
        works = (even_workload(*shape, 1, solver, 16) for solver in ("auto", "cholesky"))
        counts = (ranks_worth_having(work, Link(gigabits * 125e6), Speeds()) for work in works)
        return " / ".join(f"{count:,}" for count in counts)

    shapes = MOVIELENS, TALL, (2e7, 2e4, 1e9), (1e8, 1e6, 1e10), (1e9, 1e7, 1e11)
    rows = [[*map(round, shape), *(worth(shape, g) for g in (1, 10, 100))] for shape in shapes]
    print_table(["Users", "Items", "Ratings", "1 Gbit/s", "10 Gbit/s", "100 Gbit/s"], rows)


if __name__ == "__main__":
    run_parts(memory, traffic, checkpoints, large, projection, hosts)
