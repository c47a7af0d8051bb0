"""The hybrid's time, tuning included.

python -m bench.hybrid.speed [dense | sparse | whole | ranks | large]...
"""

# isort: off
from bench.peers.autoencoders import Likes, ease, sansa  # before NumPy

# isort: on
from bench.common import (
    SCRATCH,
    print_table,
    ratings_file,
    run_alswr,
    run_parts,
    side_by_side,
    small_ratings,
)
from bench.hybrid import tasks


def on_gowalla(name, fit):
    """From rows in memory to a model, each once. The peer is handed its settings."""
    task = tasks.gowalla()
    likes = Likes(task.train)
    jobs = {"hybrid": lambda task, _: task.hybrid(), name: lambda _, matrix: fit(matrix)}
    small = tasks.Task(task.train.head(30_000), task.test), likes.matrix[:2000, :2000]
    (ours, model), (theirs, scores) = side_by_side(jobs, task, likes.matrix, warm_up=small).values()
    recall = task.score(lists=likes.lists(scores, task.top, task.test["user"]))
    rows = [
        (f"{name}, one fit", theirs, "", recall),
        ("`hybrid`, tuning included", ours, f"{theirs / ours:.1f}x", task.score(model)),
    ]
    print_table(("Gowalla", "Seconds", "Ratio", "Recall@20"), rows)


def dense():
    on_gowalla("EASE", lambda matrix: ease(matrix, 60))


def sparse():
    on_gowalla("SANSA", lambda matrix: sansa(matrix, 20, 100))


def fitted(command, ratings, *words, **options):
    model = SCRATCH / f"hybrid-{command}.h5"
    model.unlink(missing_ok=True)
    return run_alswr(command, ratings, "-o", model, *words, **options)


def listed(command):
    lists = SCRATCH / "hybrid-lists.parquet"
    return run_alswr("recommend", SCRATCH / f"hybrid-{command}.h5", "-o", lists)


def whole():
    """Commands on 20M rows."""
    for ratings in small_ratings(), ratings_file():  # the first is a warm-up
        fits = fitted("hybrid", ratings), fitted("train", ratings, "--implicit")
        fitted("cooccur", ratings)
        lists = listed("hybrid"), listed("cooccur")
    pairs = {"Fitting, beside `train --implicit`": fits, "Lists for all, beside `cooccur`'s": lists}
    rows = [
        (name, ours.seconds, other.seconds, ours.seconds / other.seconds, ours.peak_bytes / 1e9)
        for name, (ours, other) in pairs.items()
    ]
    print_table(("20M rows", "`hybrid`, s", "The other, s", "Times as long", "Peak GB"), rows)


def ranks():
    """One core, and two ranks of one core."""
    source = tasks.REAL_DATA / "gowalla" / "train.tsv.gz"
    jobs = {n: lambda data, n=n: fitted("hybrid", data, "--threads", 1, ranks=n) for n in (1, 2)}
    runs = side_by_side(jobs, source, warm_up=[small_ratings()])
    one, two = runs[1].seconds, runs[2].seconds
    header = "Gowalla", "One rank, s", "Two ranks, s", "Efficiency"
    print_table(header, [("`hybrid`", one, two, f"{one / two / 2:.0%}")])


def large():
    """Ten times the users."""
    fitted("hybrid", small_ratings())  # a warm-up
    runs = {
        count: fitted("hybrid", ratings_file(138_493 * count // 20, ratings=count * 10**6))
        for count in (20, 200)
    }
    rows = [
        (f"{count}M", run.seconds, run.seconds / count, run.peak_bytes / count / 1e6)
        for count, run in runs.items()
    ]
    print_table(("Rows", "Seconds", "µs a row", "Bytes a row"), rows)


if __name__ == "__main__":
    run_parts(dense, sparse, whole, ranks, large)
