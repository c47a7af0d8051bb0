"""Indexing speed, query latency and recall on Gowalla, through the engines of search.sh.

python -m bench.serving.search
"""

import os
import time

import numpy as np
import polars as pl

import alswr
from bench.common import REAL_DATA, SCRATCH, print_table, run_alswr, service

TOP = 20
KINDS = "Solr", "SolrCloud", "OpenSearch"
WARMING, TIMED = 500, 2000


def check_ins(name):
    path = REAL_DATA / "gowalla" / f"{name}.tsv.gz"
    return pl.read_csv(path, separator="\t", has_header=False, new_columns=["user", "item"])


def recall(lists, test):
    hits = test.join(lists, ["user", "item"], "left")
    return hits.group_by("user").agg(pl.col("rank").is_not_null().mean())["rank"].mean()


def latencies(url, histories, tls):
    """Each call's milliseconds: on the clock, and of this process's own work."""
    times = []
    for user, items in histories:
        started = time.perf_counter(), time.process_time()
        alswr.search(url, {user: items}, top=TOP, **tls)
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    return 1000 * np.array(times[WARMING:]).T


def server(kind):
    """The URL of the index, and the options that reach it."""
    url = f"{os.environ[f'ALSWR_TEST_{kind.upper()}']}/gowalla"
    keys = os.environ["ALSWR_TEST_SOLR_KEYS"]
    tls = {"ca_cert": f"{keys}/cert.pem", "client_cert": f"{keys}/client.pem"}
    return url, tls if url.startswith("https") else {}


def recalls(model, train):
    """Of every tenth user."""
    train, test = (own.filter(pl.col("user") % 10 == 0) for own in (train, check_ins("test")))
    stored = model.recommend(users=train["user"].unique(), top=TOP)
    yield "in process", f"{recall(stored, test):.5f}"
    for kind in KINDS:
        url, tls = server(kind)
        alswr.index(model, url, **tls)
        yield kind, f"{recall(alswr.search(url, train, top=TOP, **tls), test):.5f}"


def speeds(model, train):
    SCRATCH.mkdir(parents=True, exist_ok=True)
    model.save(SCRATCH / "gowalla.h5")
    histories = train.group_by("user").agg("item").sort("user").sample(WARMING + TIMED, seed=0)
    histories.explode("item").write_csv(SCRATCH / "histories.csv")
    for kind in KINDS:
        url, tls = server(kind)
        flags = [f"--{name.replace('_', '-')}={path}" for name, path in tls.items()]
        command = run_alswr("index", SCRATCH / "gowalla.h5", "--to", url, *flags).seconds
        call = alswr.index(model, url, **tls)["seconds"]
        clock, own = latencies(url, histories.rows(), tls)
        flags += ["--history", SCRATCH / "histories.csv", "--top", TOP]
        rate = len(histories) / run_alswr("search", url, *flags).seconds
        times = *np.percentile(clock, [50, 99]), *np.percentile(own, [50, 99])
        yield kind, model.items.total / call, model.items.total / command, *times, rate


def main():
    """Measuring the recall also warms the servers."""
    model = alswr.cooccur(train := check_ins("train"))
    with service("search"):
        print_table(["Through", f"Recall@{TOP}"], recalls(model, train))
        print()
        header = ["Engine", "Documents/s, Python", "Documents/s, command", "Call, ms", "99th"]
        header += ["alswr's share, ms", "99th", "Users/s, command"]
        print_table(header, speeds(model, train))


if __name__ == "__main__":
    main()
