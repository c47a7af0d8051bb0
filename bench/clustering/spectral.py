"""Spectral clustering of 100,000 points against scikit-learn, from the points to their labels.

python -m bench.clustering.spectral [blobs | moons]...
"""

import warnings

from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import alswr
from bench.common import CORES, print_table, run_parts, side_by_side
from bench.in_memory import with_best_blas

POINTS, NEIGHBORS = 100_000, 10


def by_sklearn(solver):
    def run(rows, count):
        graph = {"affinity": "nearest_neighbors", "n_neighbors": NEIGHBORS + 1}  # one is the row
        spectral = SpectralClustering(
            count, eigen_solver=solver, random_state=0, n_jobs=CORES, **graph
        )
        with warnings.catch_warnings(action="ignore"):
            return spectral.fit(rows).labels_

    return run


def by_alswr(rows, count):
    return alswr.cluster(rows, clusters=count, method="spectral", neighbors=NEIGHBORS)["cluster"]


def compared(title, rows, truth, solvers):
    peers = {f"scikit-learn, {solver}": by_sklearn(solver) for solver in solvers}
    rows, count = rows.astype("f4"), len(set(truth))
    jobs = peers | {"`alswr.cluster`": by_alswr}
    runs = side_by_side(jobs, rows, count, warm_up=(rows[:2000], count))
    fastest = min(runs[name][0] for name in peers)
    table = [
        (name, seconds, f"{adjusted_rand_score(truth, labels):.4f}", fastest / seconds)
        for name, (seconds, labels) in runs.items()
    ]
    print_table([title, "Seconds", "Adjusted Rand index", "Ratio"], table)


def blobs():
    """ARPACK is left out, as its factorisation of such a graph fills in."""
    rows, truth = make_blobs(POINTS, 32, centers=10, cluster_std=7, random_state=0)
    compared("10 blobs that touch, in 32 dimensions", rows, truth, ["amg", "lobpcg"])


def moons():
    rows, truth = make_moons(POINTS, noise=0.08, random_state=0)
    compared("2 moons that touch, in a plane", rows, truth, ["amg", "arpack"])


if __name__ == "__main__":
    with_best_blas("bench.clustering.spectral")
    run_parts(blobs, moons)
