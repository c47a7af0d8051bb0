"""Each alswr command as a short script on its best peer, or on Polars alone where it has none.

    python -m bench.peers.jobs JOB FOLDER [FACTORS [ITERATIONS [RUNS]]]

FOLDER holds train.csv, test.csv and new.csv, and gets the results. A job imports what it needs and
returns the work, so that the work is also timed alone.
"""

import json
import os
import sys
from pathlib import Path

import polars as pl

from bench.common import CORES, timed
from bench.peers.neighbors import COSINE, import_faiss

REG, EXPLICIT_REG, CLUSTERS = 10, 0.05, 100
MODEL, OUT = "peer-model.npz", "peer-out.parquet"


def numbered(ids):
    """Integers serve as they are. Returns the numbers, and the ids in their order if not."""
    if ids.dtype.is_integer():
        return ids.cast(pl.Int32).to_numpy(), None
    coded = ids.cast(pl.Categorical(categories := pl.Categories.random()))
    return coded.to_physical().to_numpy().view("i4"), categories.to_series()


def named(names, numbers):
    return numbers if names is None else names.gather(numbers)


def read_matrix(name="train.csv"):
    from scipy.sparse import csr_matrix

    user, item, rating = pl.read_csv(name, schema_overrides={"rating": pl.Float32})
    (rows, users), (columns, items) = numbered(user), numbered(item)
    return csr_matrix((rating.to_numpy(writable=True), (rows, columns))), users, items


def als(factors=64, iterations=15):
    from implicit.cpu.als import AlternatingLeastSquares

    return AlternatingLeastSquares(factors, REG, iterations=iterations, random_state=0)


def save(user_factors, item_factors, seen, users, items):
    import numpy as np

    np.savez(MODEL, user_factors, item_factors, seen.data, seen.indices, seen.indptr)
    save_ids("peer", users, items)


def save_ids(model, users, items):
    for side, names in ("users", users), ("items", items):
        if names is not None:
            names.to_frame("id").write_ipc(f"{model}-{side}.arrow")


def save_other(data, *arrays):
    """A model that no later job reads, with the seen items and the ids, as alswr saves them."""
    import numpy as np

    seen, users, items = data
    np.savez("peer-other.npz", *arrays, seen.data, seen.indices, seen.indptr)
    save_ids("peer-other", users, items)


def load(*arrays):
    """Some of the model's arrays, by their place in `save`, and then the ids of both sides."""
    import numpy as np

    paths = Path("peer-users.arrow"), Path("peer-items.arrow")
    with np.load(MODEL) as file:
        found = [file[f"arr_{place}"] for place in arrays]
    return *found, *(pl.read_ipc(path)["id"] if path.exists() else None for path in paths)


def load_into(model):
    from scipy.sparse import csr_matrix

    model.user_factors, model.item_factors, *seen, users, items = load(*range(5))
    model.factors = model.item_factors.shape[1]
    return csr_matrix(tuple(seen)), users, items


def read_known(name, users, items):
    """A file's rows in the model's numbers. An unknown id gets 0."""
    user, item, rating = pl.read_csv(name)

    def numbers(ids, names):
        return ids if names is None else ids.cast(pl.Enum(names), strict=False).to_physical()

    pairs = (user, users), (item, items)
    return *(numbers(*own).fill_null(0).cast(pl.Int32).to_numpy() for own in pairs), rating


def write_lists(owners, found, scores):
    columns = {"id": owners, "listed": found, "score": scores}
    pl.DataFrame(columns).write_parquet(OUT)


def fit(model):
    matrix, users, items = read_matrix()
    matrix.data += 1  # the confidence for α = 1
    model.fit(matrix, show_progress=False)
    return matrix, users, items


def list_everybody(model, seen, users, items):
    import numpy as np

    rows = np.flatnonzero(np.diff(seen.indptr))
    found, scores = model.recommend(rows, seen[rows], N=10)
    write_lists(named(users, np.repeat(rows, 10)), named(items, found.ravel()), scores.ravel())


def train_and_recommend(factors, iterations):
    model = als(factors, iterations)

    def work():
        data = fit(model)
        save(model.user_factors, model.item_factors, *data)
        list_everybody(model, *data)

    return work


def train_implicit(factors, iterations):
    model = als(factors, iterations)

    def work():
        data = fit(model)
        save(model.user_factors, model.item_factors, *data)

    return work


def train_explicit(factors, iterations):
    from cmfrec import CMF

    model = CMF(
        k=factors,
        lambda_=EXPLICIT_REG,
        scale_lam=True,
        niter=iterations,
        finalize_chol=False,
        precompute_for_predictions=False,
        nthreads=CORES,
        verbose=False,
    )

    def work():
        model.fit((data := read_matrix())[0].tocoo())
        save_other(data, model.A_, model.B_, model.user_bias_, model.item_bias_)

    return work


def hybrid(*_):
    """One fit of EASE, whose lists come nearest to the hybrid's."""
    from bench.peers.autoencoders import ease_inverse

    def work():
        data = read_matrix()
        data[0].data[:] = 1
        save_other(data, ease_inverse(data[0], 300))

    return work


def svd(factors, _):
    from sklearn.utils.extmath import randomized_svd

    def work():
        data = read_matrix()
        save_other(data, *randomized_svd(data[0], factors, random_state=0))

    return work


def cluster(_, iterations):
    import numpy as np

    faiss = import_faiss()

    def work():
        vectors, _, items = load(1)
        whole = {"max_points_per_centroid": len(vectors), "min_points_per_centroid": 1}
        kmeans = faiss.Kmeans(vectors.shape[1], CLUSTERS, niter=iterations, **whole)
        kmeans.train(vectors)
        distances, labels = kmeans.assign(vectors)
        write_lists(named(items, np.arange(len(vectors))), labels, distances)

    return work


def recommend(*_):
    model = als()
    return lambda: list_everybody(model, *load_into(model))


def evaluate(*_):
    from implicit.evaluation import ranking_metrics_at_k
    from scipy.sparse import csr_matrix

    model = als()

    def work():
        seen, users, items = load_into(model)
        rows, columns, ratings = read_known("test.csv", users, items)
        shape = len(model.user_factors), len(model.item_factors)
        cells = rows.clip(max=shape[0] - 1), columns.clip(max=shape[1] - 1)
        test = csr_matrix((ratings.to_numpy(), cells), shape)
        ranking_metrics_at_k(model, seen, test, show_progress=False, num_threads=CORES)

    return work


def explain(*_):
    model = als()
    return lambda: model.explain(1, load_into(model)[0], 1, N=10)


def fold_in(*_):
    import numpy as np
    from scipy.sparse import csr_matrix, vstack

    model = als()

    def work():
        seen, users, items = load_into(model)
        user = pl.read_csv("new.csv", columns=["user"])["user"]
        _, columns, ratings = read_known("new.csv", None if users is None else user.unique(), items)
        rows = user.rank("dense").to_numpy() - 1
        cells = rows, columns.clip(max=seen.shape[1] - 1)
        new = csr_matrix((1 + ratings.to_numpy(), cells), (rows.max() + 1, seen.shape[1]), "f4")
        model.partial_fit_users(seen.shape[0] + np.arange(new.shape[0]), new)
        arrays = model.user_factors, model.item_factors, (seen := vstack([seen, new])).data
        np.savez("peer-folded.npz", *arrays, seen.indices, seen.indptr)
        if users is not None:
            save_ids("peer-folded", pl.concat([users, user.unique().sort()]), items)

    return work


def predict(*_):
    import numpy as np

    def work():
        user_factors, item_factors, users, items = load(0, 1)
        rows, columns, _ = read_known("test.csv", users, items)
        vectors = (
            user_factors.take(rows, 0, mode="clip"),
            item_factors.take(columns, 0, mode="clip"),
        )
        write_lists(named(users, rows), named(items, columns), np.einsum("ij,ij->i", *vectors))

    return work


def export(*_):
    import numpy as np

    return lambda: pl.from_numpy(np.vstack(load(0, 1)[:2])).write_parquet(OUT)


def similar_factors(*_):
    import numpy as np

    faiss = import_faiss()

    def work():
        vectors, _, items = load(1)
        faiss.normalize_L2(vectors)
        scores, found = faiss.knn(vectors, vectors, 11, faiss.METRIC_INNER_PRODUCT)
        owners = np.repeat(np.arange(len(vectors)), 11)
        write_lists(named(items, owners), named(items, found.ravel()), scores.ravel())

    return work


def _cosine(peer, top):
    from scipy.sparse import csr_matrix

    COSINE[peer](csr_matrix([[1, 2], [3, 4]], dtype="f4"), 1)  # its imports

    def work():
        matrix, _, items = read_matrix()
        found = COSINE[peer](matrix.T.tocsr(), top + 1).tocoo()
        write_lists(named(items, found.row), named(items, found.col), found.data)

    return work


def info(*_):
    import scipy.sparse  # noqa: F401

    return read_matrix


def split(*_):
    def work():
        rows = pl.scan_csv("train.csv")
        held = pl.struct("user", "item").hash() % 10 == 0
        sides = rows.filter(~held), rows.filter(held)
        pl.collect_all([side.sink_csv(f"peer-{n}.csv", lazy=True) for n, side in enumerate(sides)])

    return work


def main(job, folder, factors=64, iterations=15, runs=1):
    """A job of the form similaripy:10 is that peer's nearest items by cosine."""
    if job not in ("hybrid", "svd"):
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as `implicit` and cmfrec ask
    os.chdir(folder)

    def work():
        if ":" in job:
            return _cosine(job.split(":")[0], int(job.split(":")[1]))
        return globals()[job](int(factors), int(iterations))

    print(json.dumps({"seconds": min(timed(work()).seconds for _ in range(int(runs)))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
