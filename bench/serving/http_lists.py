"""`alswr serve` on one core, with the load generator on another.

python -m bench.serving.http_lists [rates | variants | million | memory]...

Users are drawn at random, and no answer is cached. A rate is the median of three runs.
"""

import os
import statistics
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import alswr
from bench.common import SCRATCH, print_table, ratings_file, run_alswr, run_parts
from bench.ranking.recommend import GENRES, details_file, model_file
from bench.serving.load import drive, request
from bench.serving.process import Server

SERVER_CORE, *_, CLIENT_CORE = sorted(os.sched_getaffinity(0)) * 2
SECONDS = float(os.environ.get("ALSWR_BENCH_SECONDS", 2))
USERS = np.random.default_rng(0).permutation(138_493) + 1


@contextmanager
def pinned(*words, **options):
    cores = os.sched_getaffinity(0)
    with Server(*words, core=SERVER_CORE, **options) as server:
        os.sched_setaffinity(0, {CLIENT_CORE})
        try:
            yield server
        finally:
            os.sched_setaffinity(0, cores)


def lists(users=USERS, more=lambda user: ""):
    return [request(f"/recommend?user={user}{more(user)}") for user in users]


def rate_of(server, requests, connections=32):
    """Each run goes on where the last one stopped, so that it meets other users."""
    rates, first = [], 0
    for seconds in (SECONDS / 4, SECONDS, SECONDS, SECONDS):
        load = drive(server.port, requests[first:] + requests[:first], seconds, connections)
        assert not load.failures
        rates.append(load.rate)
        first = (first + len(load.latencies)) % len(requests)
    return statistics.median(rates[1:])


def rates():
    rows, path, requests, listed = [], model_file("implicit"), lists(), []
    sides = {
        "FastAPI round `implicit`": ("-m", "bench.serving.peer"),
        "`alswr serve`": ("-m", "alswr", "serve"),
    }
    for name, program in sides.items():
        with pinned(path, program=program) as server:
            listed.append([own["item"] for own in server.items("/recommend?user=1")])
            alone, most = rate_of(server, requests, 1), rate_of(server, requests)
            half = drive(server.port, requests, 2.5 * SECONDS, rate=most / 2)
        ratio = most / rows[0][2] if rows else 1.0
        rows.append((name, alone, most, ratio, half.milliseconds(50), half.milliseconds(99)))
    assert listed[0] == listed[1]
    header = ["Server", "Requests/s, 1 connection", "32 connections", "Ratio"]
    print_table([*header, "Median at half of that rate, ms", "99th percentile, ms"], rows)


def variant_rates(folder):
    model, some = alswr.load(model_file("implicit")), USERS[:20_000]
    items = model.item_ids
    histories = [items[model.seen.block(u - 1, u).columns[:50]].tolist() for u in some]
    with pinned(model_file("implicit")) as server:
        yield "Plain", rate_of(server, lists())
        fresh = [request("/recommend", {"history": own}) for own in histories]
        yield "A fresh history of up to 50 items", rate_of(server, fresh)
    words = "--items", details_file(), "--events", folder / "events.db"
    with pinned(model_file("implicit"), *words) as server:
        yield "With titles and `--events`", rate_of(server, lists())
        for title, more in {
            "And a filter": lambda user: "&filter=genres%3DDrama",
            "And one of 18 filters": lambda user: f"&filter=genres%3D{GENRES[user % 18]}",
            "And a boost and a quota": lambda user: "&boost=genres%3DDrama:2&max_per=genres%3D3",
        }.items():
            yield title, rate_of(server, lists(more=more))
        events = [[{"user": int(u), "item": int(items[u % len(items)])}] for u in some]
        for first in range(0, len(events), 5000):
            server.ask("/events", [own for (own,) in events[first : first + 5000]])
        yield "Every user has a new event", rate_of(server, lists(some))
        yield "`POST /events`", rate_of(server, [request("/events", own) for own in events])
        yield "`GET /similar`", rate_of(server, [request(f"/similar?item={n}") for n in items])
    for command in ("cooccur", "hybrid"):
        if not (path := SCRATCH / f"serve-{command}.h5").exists():
            run_alswr(command, ratings_file(), "-o", path)
        with pinned(path) as server:
            yield f"A model from `{command}`", rate_of(server, lists())


def variants():
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        found = list(variant_rates(Path(folder)))
    rows = [(title, rate, f"{rate / found[0][1]:.0%}") for title, rate in found]
    print_table(["Request, 32 connections", "Requests/s", "Of the plain rate"], rows)


def million_file():
    """Its factors are normal random numbers, so that few items are ruled out by their norms."""
    if not (path := SCRATCH / "serve-million.h5").exists():
        rows = ratings_file(20_000, 1_000_000, 2_000_000)
        model = alswr.train(rows, implicit=True, factors=50, reg=1, alpha=1, iterations=1)
        for side in (model.user_side, model.item_side):
            side.factors.unpadded[:] = np.random.default_rng(0).normal(size=(side.ids.total, 50))
        model.save(path)
    return path


def million():
    with pinned(million_file()) as server:
        requests = lists(USERS[USERS <= 20_000])
        rows = [(count, rate_of(server, requests, count)) for count in (1, 4, 32)]
    print_table(["Connections, 1M items × 50 factors", "Requests/s"], rows)


def memory():
    """The proportional set size of all the server's processes, after lists for every user."""
    rows, requests = [], lists(more=lambda user: "&filter=genres%3DDrama")
    for workers in (1, 4):
        with Server(model_file("implicit"), "--items", details_file(), "--workers", workers) as own:
            for part in range(8):  # new connections, so that every worker gets some
                drive(own.port, requests[part::8], SECONDS / 2)
            size = sum(process.memory_full_info().pss for process in own.processes()) / 1e6
        rows.append((workers, size, size / rows[0][1] if rows else 1.0))
    print_table(["Workers", "Memory, MB", "Ratio"], rows)


if __name__ == "__main__":
    run_parts(rates, variants, million, memory)
