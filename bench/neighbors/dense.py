"""Exact cosine neighbours of random vectors, against Faiss's flat index and blocked NumPy.

python -m bench.neighbors.dense [peers | million]...
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

import alswr
from bench.common import (
    CORES,
    SCRATCH,
    print_table,
    run_alswr,
    run_parts,
    side_by_side,
)
from bench.peers.neighbors import import_faiss

TOP = 10
# The peers treat every query alike, so they are timed on this many and scaled up.
PEER_QUERIES = 20_480


def vectors_file(rows, width):
    SCRATCH.mkdir(parents=True, exist_ok=True)
    path = SCRATCH / f"vectors-{rows}-{width}.npy"
    if not path.exists():
        vectors = np.random.default_rng(0).standard_normal((rows, width), np.float32)
        np.save(path, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    return path


def by_faiss(vectors):
    index = import_faiss().IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return index.search(vectors[:PEER_QUERIES], TOP + 1)[1][:, 1:]


def by_numpy(vectors, block=256, runs=200):
    """The best lie in the runs with the highest maxima, which is far quicker than argpartition."""

    def nearest(start):
        queries = np.arange(start, start + block)
        scores = vectors @ vectors[queries].T
        scores[queries, queries - start] = -np.inf
        maxima = scores.reshape(runs, -1, block).max(0)
        firsts = np.argpartition(maxima.T, -TOP)[:, -TOP:]
        ids = (firsts[:, :, None] + np.arange(runs) * len(maxima)).reshape(block, -1)
        found = scores[ids, (queries - start)[:, None]]
        ids = np.take_along_axis(ids, places := np.argpartition(found, -TOP)[:, -TOP:], 1)
        return np.take_along_axis(ids, np.argsort(-np.take_along_axis(found, places, 1)), 1)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(CORES) as pool:
        return np.concatenate(list(pool.map(nearest, range(0, PEER_QUERIES, block))))


def commands(*layouts):
    """A job for each pair of ranks and threads."""

    def job(ranks, threads):
        words = "-o", SCRATCH / "neighbors.parquet", "--threads", threads
        return lambda path, *_: run_alswr("similar", path, *words, ranks=ranks)

    return {f"the command, ranks × threads {r or 1} × {t}": job(r, t) for r, t in layouts}


def against_peers():
    vectors = np.load(path := vectors_file(100_000, 64))
    peers = {
        "Faiss, flat": lambda _, rows: by_faiss(rows),
        "NumPy, blocked": lambda _, rows: by_numpy(rows),
    }
    jobs = peers | {"`alswr.similar`": lambda _, rows: alswr.similar(rows, top=TOP)}
    jobs |= commands((None, CORES), (CORES, 1), (None, 1))
    runs = side_by_side(jobs, path, vectors, runs=2)
    ours = runs["`alswr.similar`"].result["neighbor"].to_numpy().reshape(-1, TOP)
    times = {name: run.seconds for name, run in runs.items()}
    for name in peers:
        assert np.mean(runs[name].result == ours[:PEER_QUERIES]) > 0.999, f"{name} disagrees"
        times[name] *= len(vectors) / PEER_QUERIES
    fastest = min(times[name] for name in peers)
    return [(name, seconds, fastest / seconds) for name, seconds in times.items()]


def peers():
    print_table(["100,000 × 64", "Seconds", "Ratio"], against_peers())


def million():
    whole, small = vectors_file(1_000_000, 32), vectors_file(50_000, 32)
    runs = side_by_side(commands((None, CORES)), whole, warm_up=[small])
    rows = [(name, run.seconds, run.peak_bytes / 1e9) for name, run in runs.items()]
    print_table(["1,000,000 × 32", "Seconds", "Peak GB"], rows)


if __name__ == "__main__":
    run_parts(peers, million)
