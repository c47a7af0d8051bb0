"""K-means against Faiss, scikit-learn, SuperKMeans and Spark.

python -m bench.clustering.kmeans [blobs | noise | few | reuters | ranks | spark]...
"""

from functools import partial

import numpy as np
import polars as pl

import alswr
from bench.common import REAL_DATA, SCRATCH, print_table, run_parts, run_python, side_by_side
from bench.in_memory import WARM_UP_ROWS, efficiency_rows, with_best_blas
from bench.peers.neighbors import import_faiss

ITERATIONS = 25


def vectors(centres, rows=500_000, width=64, seed=0):
    """Noise of variance 1 round so many centres, which have that variance too, or round none."""
    random = np.random.default_rng(seed)
    noise = random.standard_normal((rows, width), np.float32)
    if centres:
        places = np.random.default_rng(1).standard_normal((centres, width), np.float32)
        noise += places[random.integers(centres, size=rows)]
    return noise


def inertia(rows, labels):
    """Of the clusters round their own means, so that every program is judged alike."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    sums = members @ rows
    sums = sums if isinstance(sums, np.ndarray) else sums.toarray()
    values = (rows if isinstance(rows, np.ndarray) else rows.data).astype(float)
    return np.vdot(values, values) - ((sums**2).sum(1) / np.maximum(members.sum(1), 1)).sum()


def by_alswr(rows, count, **options):
    found = alswr.cluster(rows, clusters=count, iterations=ITERATIONS, **options)
    return found["cluster"].to_numpy()


def by_faiss(rows, count, **options):
    kmeans = import_faiss().Kmeans(rows.shape[1], count, niter=ITERATIONS, **options)
    kmeans.train(rows)
    return kmeans.assign(rows)[1]


def by_sklearn(rows, count, **options):
    from sklearn.cluster import KMeans

    return KMeans(count, max_iter=ITERATIONS, tol=0, random_state=0, **options).fit(rows).labels_


def by_superkmeans(rows, count):
    from superkmeans import SuperKMeans

    whole = {"sampling_fraction": 1.0, "max_points_per_cluster": len(rows)}
    kmeans = SuperKMeans(
        count, rows.shape[1], False, iters=ITERATIONS, early_termination=False, **whole
    )
    return kmeans.assign_training_points(rows, kmeans.train(rows))


def compared(title, rows, count, peers, repeats=1, **options):
    """Each time includes the seeding, and a label for every row."""
    jobs = peers | {"`alswr.cluster`": partial(by_alswr, **options)}
    small = rows[: 40 * count], min(count, 200)
    found = side_by_side(jobs, rows, count, warm_up=small, runs=repeats)
    runs = {name: (seconds, inertia(rows, labels)) for name, (seconds, labels) in found.items()}
    fastest, ours = min(runs[name][0] for name in peers), runs["`alswr.cluster`"][1]
    table = [(name, s, f"{own / ours:.4f}", fastest / s) for name, (s, own) in runs.items()]
    print_table([title, "Seconds", "Inertia, as a multiple of ours", "Ratio"], table)


DENSE = {
    "Faiss": lambda rows, count: by_faiss(rows, count, max_points_per_centroid=len(rows)),
    "scikit-learn, random seeds": lambda rows, count: by_sklearn(
        rows, count, init="random", n_init=1
    ),
    "SuperKMeans": by_superkmeans,
}


def blobs():
    compared("1,000 clusters in 1,000 blobs", vectors(1000), 1000, DENSE)


def noise():
    compared("1,000 clusters in noise", vectors(0), 1000, DENSE)


def few():
    compared("10 clusters in 1,000 blobs", vectors(1000), 10, DENSE, 2)


def reuters():
    from sklearn.feature_extraction.text import TfidfVectorizer

    path = REAL_DATA / "reuters" / "docs.tsv.gz"
    texts = pl.read_csv(path, separator="\t", has_header=False, quote_char=None)[:, 1].fill_null("")
    rows = TfidfVectorizer(dtype=np.float32).fit_transform(texts).sorted_indices()
    peers = {
        "scikit-learn": by_sklearn,
        "scikit-learn, random seeds": DENSE["scikit-learn, random seeds"],
    }
    compared("20 clusters in Reuters", rows, 20, peers, 2, of="users")


def on_ranks(comm):
    rows = vectors(1000)
    return lambda: by_alswr(rows, 1000, comm=comm, threads=1)


def ranks():
    rows = efficiency_rows("bench.clustering.kmeans", {"1,000 clusters in 1,000 blobs": "on_ranks"})
    print_table(["", "1 rank, s", "2 ranks, s", "Efficiency"], rows)


def spark():
    rows, count = vectors(1000), 100
    SCRATCH.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"vector": rows}).write_parquet(path := SCRATCH / "blobs.parquet")
    theirs = run_python("-m", "bench.peers.spark_maths", "kmeans", path, count, ITERATIONS).facts
    job = partial(alswr.cluster, clusters=count, iterations=ITERATIONS)
    seconds, found = side_by_side({"alswr": job}, rows, warm_up=[rows[:WARM_UP_ROWS]])["alswr"]
    table = [
        ("Spark's `KMeans`", theirs["seconds"], f"{theirs['inertia'] / found.inertia:.4f}", 1.0),
        ("`alswr.cluster`", seconds, "1.0000", theirs["seconds"] / seconds),
    ]
    print_table(
        ["100 clusters in 1,000 blobs", "Seconds", "Inertia, as a multiple of ours", "Ratio"], table
    )


if __name__ == "__main__":
    with_best_blas("bench.clustering.kmeans")
    run_parts(blobs, noise, few, reuters, ranks, spark)
