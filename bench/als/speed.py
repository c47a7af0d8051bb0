"""ALS beside `implicit`, LensKit and cmfrec: an iteration, ranks, memory and start-up.

python -m bench.als.speed [iterations | explicit | factors | ranks | start]...
"""

import json
import statistics
import tempfile

import numpy as np
import polars as pl
import scipy.sparse
from threadpoolctl import threadpool_limits

import alswr
from bench.common import (
    CORES,
    SCRATCH,
    best_seconds,
    print_table,
    ratings_file,
    ratings_matrix,
    run_alswr,
    run_parts,
    run_python,
    split_ratings,
)

REG, EXPLICIT_REG, ALPHA, ITERATIONS = 10.0, 0.05, 1.0, 3


def implicit_loss(matrix, users, items):
    """The loss of Hu, Koren and Volinsky, worked out the same way for both sides' factors."""
    x, y = users.astype(float), items.astype(float)
    loss = np.sum((x.T @ x) * (y.T @ y)) + REG * (np.sum(x**2) + np.sum(y**2))
    for start in range(0, len(x), 200):
        block = matrix[start : start + 200].tocoo()
        scores = (users[start : start + 200] @ items.T)[block.row, block.col].astype(float)
        loss += np.sum((1 + ALPHA * block.data) * (1 - scores) ** 2 - scores**2)
    return loss


def peer(matrix, factors, exact, iterations=ITERATIONS):
    """Seconds an iteration, and the factors."""
    from implicit.cpu.als import AlternatingLeastSquares

    confidence = matrix.copy()
    confidence.data = 1 + ALPHA * confidence.data
    seconds = []
    with threadpool_limits(1):
        model = AlternatingLeastSquares(
            factors, REG, use_cg=not exact, iterations=iterations, num_threads=1, random_state=0
        )
        model.fit(confidence, False, lambda number, elapsed, loss: seconds.append(elapsed))
    return min(seconds), model.user_factors, model.item_factors


def ours(matrix, factors, solver, implicit=True, iterations=ITERATIONS):
    settings = {"implicit": True, "reg": REG, "alpha": ALPHA} if implicit else {"reg": EXPLICIT_REG}
    model = alswr.train(
        matrix, factors=factors, solver=solver, iterations=iterations, threads=1, **settings
    )
    sides = model.user_factors, model.item_factors
    return min(model.training["iteration_seconds"]), *sides


def iterations():
    matrix = ratings_matrix(ratings_file())
    rival, *their_factors = peer(matrix, 64, exact=False)
    gradient, *our_factors = ours(matrix, 64, "cg")
    exact = ours(matrix, 64, "cholesky", implicit=False)[0]
    losses = (f"{implicit_loss(matrix, *own):.4g}" for own in (their_factors, our_factors))
    flops = 2 * matrix.nnz * 64 * 65 + sum(matrix.shape) * 64**3 / 3
    speed = f"{flops / exact / 1e9:.0f} GFLOP/s"
    rows = [
        ["`implicit`, CG", rival, "", next(losses)],
        ["alswr, implicit, CG", gradient, f"{rival / gradient:.1f}x", next(losses)],
        [f"alswr, explicit with biases, exact ({speed})", exact, f"{rival / exact:.1f}x", ""],
    ]
    print_table(["Iteration", "Seconds", "Ratio", f"Loss after {ITERATIONS}"], rows)


def by_lenskit(training, test):
    from lenskit.als import BiasedMFScorer
    from lenskit.data import from_interactions_df
    from lenskit.training import TrainingOptions

    data = from_interactions_df(training.to_pandas(), user_col="user", item_col="item")
    model = BiasedMFScorer(embedding_size=64, regularization=EXPLICIT_REG, damping=5)
    trainer = model.create_trainer(data, TrainingOptions(rng=0))
    seconds = best_seconds(trainer.train_epoch, ITERATIONS)
    users, items = data.users.numbers(test["user"]), data.items.numbers(test["item"])
    products = (model.user_embeddings[users] * model.item_embeddings[items]).sum(1)
    bias = model.bias
    return seconds, products + bias.global_bias + bias.user_biases[users] + bias.item_biases[items]


def by_cmfrec(training, test):
    """Its time is the difference between two fits, which leaves out the set-up."""
    from cmfrec import CMF

    user, item, rating = (column.to_numpy() for column in training)
    matrix, seconds = scipy.sparse.coo_matrix((rating.astype("f4"), (user, item))), []
    settings = {"k": 64, "lambda_": EXPLICIT_REG, "scale_lam": True, "nthreads": CORES}
    for count in 1, ITERATIONS:
        model = CMF(**settings, niter=count, finalize_chol=False, verbose=False)
        with threadpool_limits(1, "blas"):
            seconds.append(best_seconds(lambda model=model: model.fit(matrix), 1))
    predictions = model.predict(test["user"].to_numpy(), test["item"].to_numpy())
    return (seconds[1] - seconds[0]) / (ITERATIONS - 1), predictions


def by_cholesky(training, test):
    return by_alswr(training, test, "cholesky")


def by_alswr(training, test, solver="auto"):
    model = alswr.train(training, reg=EXPLICIT_REG, iterations=ITERATIONS, solver=solver)
    return min(model.training["iteration_seconds"]), model.predict(test)["prediction"].to_numpy()


def explicit():
    """Each program in a process of its own, for its peak memory."""
    titles = {"alswr": "alswr", "cholesky": "alswr, exact"}
    titles |= {"lenskit": "LensKit, exact", "cmfrec": "cmfrec, CG"}
    runs = {
        name: run_python("-c", f"import bench.als.speed as b; b.fit(b.by_{name})")
        for name in titles
    }
    rows = (
        [
            titles[name],
            run.facts["seconds"],
            f"{run.facts['seconds'] / runs['alswr'].facts['seconds']:.1f}x",
            f"{run.facts['rmse']:.4f}",
            run.peak_bytes / 1e9,
        ]
        for name, run in runs.items()
    )
    print_table(["Iteration", "Seconds", "Ratio", f"RMSE after {ITERATIONS}", "Peak GB"], rows)


def fit(program):
    training, test = (pl.read_csv(split_ratings() / f"{name}.csv") for name in ("train", "test"))
    seconds, predictions = program(training, test)
    errors = predictions.clip(0.5, 5) - test["rating"].to_numpy()
    print(json.dumps({"seconds": seconds, "rmse": float(np.sqrt(np.mean(errors**2)))}))


def factors():
    """On a tenth of the users and ratings, as the peer's exact solver takes minutes otherwise."""
    matrix = ratings_matrix(ratings_file(13_849, 2_674, 2_000_000))

    def row(count):
        cells = [count]
        for solver in ("cg", "cholesky"):
            rival = peer(matrix, count, solver == "cholesky", 2)[0]
            seconds = ours(matrix, count, solver, iterations=2)[0]
            cells += [rival, seconds, f"{rival / seconds:.1f}x"]
        return cells

    header = ["Factors", "`implicit` CG", "alswr CG", "Ratio", "`implicit` exact", "alswr exact"]
    print_table([*header, "Ratio"], map(row, (10, 50, 100, 256)))


def ranks():
    words = "train", ratings_file(), "-o", SCRATCH / "model.h5", "--iterations", 5, "--json"
    words += "--solver", "cholesky"
    rows, alone = [], None
    for count, threads in dict.fromkeys([(1, 1), (CORES, 1), (1, CORES)]):
        run = run_alswr(*words, "--reg", 0.05, "--threads", threads, ranks=count)
        seconds = statistics.median(run.facts["iteration_seconds"])
        alone = alone or seconds
        efficiency = f"{alone / seconds / count / threads:.0%}"
        allowed = (32 * run.facts["ratings"] / count + 400e6) / 1e6
        memory = f"{run.peak_bytes / 1e6:.0f} of {allowed:.0f}"
        rows.append([f"{count} × {threads}", seconds, efficiency, run.seconds, memory])
    print_table(["Ranks × threads", "Iteration", "Efficiency", "Command", "Peak MB a rank"], rows)


def start():
    words = "train", ratings_file(671, 9066, 100_000), "-o", SCRATCH / "model.h5"
    with tempfile.TemporaryDirectory() as cache:
        env = {"ALSWR_CACHE_DIR": cache}
        cold = run_alswr(*words, env=env).seconds
        warm = best_seconds(lambda: run_alswr(*words, env=env))
    rows = [
        ["`--help`", best_seconds(lambda: run_python("-m", "alswr", "--help"))],
        ["`train`, 100,000 ratings, first run", cold],
        ["the same, once compiled", warm],
    ]
    print_table(["Command", "Seconds"], rows)


if __name__ == "__main__":
    run_parts(iterations, explicit, factors, ranks, start)
