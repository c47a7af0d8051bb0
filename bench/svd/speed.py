"""The SVD of 20M generated ratings to rank 64, against scikit-learn, SciPy and Spark.

python -m bench.svd.speed [peers | ranks | spark]...
"""

import functools

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import svds

import alswr
from bench.common import (
    SCRATCH,
    print_table,
    ratings_file,
    ratings_matrix,
    run_parts,
    run_python,
    side_by_side,
)
from bench.in_memory import WARM_UP_ROWS, efficiency_rows, with_best_blas

RANK = 64
ITERATIONS = 7
"""What scikit-learn chooses for this shape."""


@functools.cache
def ratings():
    if not (path := SCRATCH / "ratings.npz").exists():
        scipy.sparse.save_npz(path, ratings_matrix(ratings_file()), compressed=False)
    return scipy.sparse.load_npz(path)


def worst_error(values):
    """Against PROPACK in float64, run to full precision."""
    if not (path := SCRATCH / "singular-values.npy").exists():
        np.save(path, svds(ratings().astype("f8"), RANK, solver="propack", rng=0)[1])
    return f"{np.abs(np.sort(values) / np.sort(np.load(path)) - 1).max():.3%}"


def ours(matrix, **options):
    return alswr.svd(matrix, rank=RANK, **options).singular_values


def on_ratings(jobs):
    return side_by_side(jobs, ratings(), warm_up=[ratings()[:WARM_UP_ROWS]])


def compared(title, peers, own):
    runs = on_ratings(peers | {"`alswr.svd`": own})
    fastest = min(runs[name][0] for name in peers)
    rows = [(name, s, worst_error(values), fastest / s) for name, (s, values) in runs.items()]
    print_table([title, "Seconds", "Worst value's error", "Ratio"], rows)


def peers():
    from sklearn.utils.extmath import randomized_svd

    def randomized(matrix):
        return randomized_svd(matrix, RANK, n_iter=ITERATIONS, random_state=0)[1]

    same = {"scikit-learn's `randomized_svd`": randomized}
    compared(f"{ITERATIONS} iterations", same, functools.partial(ours, iterations=ITERATIONS))
    print()
    # So loose a tolerance still keeps every value within 1%.
    solvers = {
        f"SciPy's {name.upper()}, `tol={tol}`": (
            lambda matrix, name=name, tol=tol: svds(matrix, RANK, tol=tol, solver=name, rng=0)[1]
        )
        for name, tol in (("arpack", 0.1), ("propack", 0.1))
    }
    compared("Until converged", solvers, ours)


def on_ranks(comm):
    return functools.partial(ours, ratings(), comm=comm, threads=1)


def ranks():
    rows = efficiency_rows("bench.svd.speed", {"SVD": "on_ranks"})
    print_table(["", "1 rank, s", "2 ranks, s", "Efficiency"], rows)


def spark():
    theirs = run_python("-m", "bench.peers.spark_maths", "svd", ratings_file(), RANK).facts
    seconds, values = on_ratings({"alswr": ours})["alswr"]
    rows = [
        ("Spark's `computeSVD`", theirs["seconds"], worst_error(theirs["values"]), 1.0),
        ("`alswr.svd`", seconds, worst_error(values), theirs["seconds"] / seconds),
    ]
    print_table(["Until converged", "Seconds", "Worst value's error", "Ratio"], rows)


if __name__ == "__main__":
    with_best_blas("bench.svd.speed")
    run_parts(peers, ranks, spark)
