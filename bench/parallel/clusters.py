"""Memory and traffic across ranks, beside the cost model.

python -m bench.parallel.clusters [memory | traffic | checkpoints | large | projection]...
"""

import statistics
import tempfile
import time
from pathlib import Path

from bench.common import print_table, ratings_file, run_alswr, run_parts

SPARSE = 10_000_000, 100_000, 50_000_000
MOVIELENS = 138_493, 26_744, 20_000_000
LARGE = MOVIELENS, (1_384_930, 26_744, 200_000_000), (1_800_000, 136_000, 717_000_000)


def train(shape, factors, iterations, ranks=None):
    data = ratings_file(*shape)
    with tempfile.TemporaryDirectory() as folder:
        words = "train", data, "-o", Path(folder, "model.h5"), "--explicit", "--reg", 0.1, "--json"
        return run_alswr(*words, "--factors", factors, "--iterations", iterations, ranks=ranks)


def plan(shape, factors, ranks):
    words = "info", ratings_file(*shape), "--plan", "--factors", factors, "--ranks", ranks, "--json"
    return run_alswr(*words).facts["plan"]


def own_bytes(factors, ranks=None):
    """The interpreter, the libraries and MPI: the peak of a tiny job whose kernels are cached."""
    return min(train((500, 100, 5000), factors, 1, ranks).peak_bytes for _ in range(2))


def memory(factors=16):
    rows, first = [], None
    for ranks in 1, 8, 32:
        own, peak = own_bytes(factors, ranks), train(SPARSE, factors, 1, ranks).peak_bytes
        first = first or peak - own
        planned = plan(SPARSE, factors, ranks)["memory_per_rank"]
        rows.append(
            [ranks, *(round(b / 1e6) for b in (own, peak, planned)), f"{(peak - own) / first:.0%}"]
        )
    print_table(["Ranks", "Own, MB", "Peak, MB", "`info --plan`, MB", "Share above own"], rows)


def traffic(factors=64):
    """A run's bytes, less those of a run with one iteration fewer."""
    rows = []
    for name, shape in {
        "dense": (14_000, 2_700, 2_000_000),
        "sparse": (400_000, 20_000, 2_000_000),
    }.items():
        for ranks in (2, 4, 16):
            one, two = (train(shape, factors, iterations, ranks).facts for iterations in (1, 2))
            moved = two["solving_bytes"] - one["solving_bytes"]
            planned = plan(shape, factors, ranks)["traffic_per_iteration"]
            methods = " / ".join(two["exchange"].values())
            rows.append([name, ranks, methods, moved / 1e6, planned / 1e6, planned / moved])
    print_table(["Data", "Ranks", "Users / items", "Measured, MB", "Planned, MB", "Ratio"], rows)


def checkpoints(iterations=30):
    """Time inside the checkpoint's methods, which the noise between two runs would hide."""
    import alswr
    from alswr.models.als.checkpoint import Checkpoint

    spent = {}

    def timed(name):
        method, spent[name] = getattr(Checkpoint, name), []

        def call(*arguments):
            started = time.perf_counter()
            method(*arguments)
            spent[name].append(time.perf_counter() - started)

        setattr(Checkpoint, name, call)

    timed("__init__"), timed("_save")
    data = ratings_file(*MOVIELENS)
    with tempfile.TemporaryDirectory() as folder:
        options = {"reg": 0.1, "checkpoint": f"{folder}/saved"}
        alswr.train(ratings_file(500, 100, 5000), reg=0.1, checkpoint=f"{folder}/warm-up")
        for times in spent.values():
            times.clear()
        started = time.perf_counter()
        alswr.train(data, iterations=iterations, **options)
        seconds = time.perf_counter() - started
    fingerprint, saving = sum(spent["__init__"]), sum(spent["_save"])
    row = [
        seconds,
        fingerprint,
        len(spent["_save"]),
        saving,
        f"{(fingerprint + saving) / seconds:.1%}",
    ]
    print_table(["Run, s", "Fingerprint, s", "Saves", "Saving, s", "Share"], [row])


def large(factors=64):
    own, rows = own_bytes(factors), []
    for shape in LARGE:
        run, ratings = train(shape, factors, 3), shape[2]
        seconds = statistics.median(run.facts["iteration_seconds"])
        per_rating = seconds / ratings * 1e9, (run.peak_bytes - own) / ratings
        rows.append([f"{ratings:,}", run.seconds, seconds, run.peak_bytes / 1e9, *per_rating])
    header = ["Ratings", "Run, s", "Iteration, s", "Peak GB", "ns a rating", "Bytes a rating"]
    print_table(header, rows)


def projection(users=1e9, items=1e7, ratings=1e11, factors=64):
    """Arithmetic only. Rows of equal length are the worst case for routing."""
    from alswr.models.als.costs import Lengths, estimate

    rows = []
    for ranks in (64, 256, 1024):
        costs = estimate(Lengths.even(users, ratings), Lengths.even(items, ratings), ranks, factors)
        sizes = costs.memory_per_rank, costs.traffic_per_iteration / ranks
        rows.append([ranks, " / ".join(costs.exchange.values()), *(round(b / 1e9) for b in sizes)])
    print_table(["Ranks", "Users / items", "GB a rank", "GB into a rank an iteration"], rows)


if __name__ == "__main__":
    run_parts(memory, traffic, checkpoints, large, projection)
