"""ALS beside `implicit`: an iteration on one core, scaling over ranks, memory, and start-up.

python -m bench.als [iterations | factors | ranks | start]...
"""

import statistics
import sys
import tempfile

import numpy as np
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
)

REG, ALPHA, ITERATIONS = 10.0, 1.0, 3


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
    settings = {"implicit": True, "reg": REG, "alpha": ALPHA} if implicit else {"reg": 0.05}
    model = alswr.train(
        matrix, factors=factors, solver=solver, iterations=iterations, threads=1, **settings
    )
    sides = model.user_factors.unpadded, model.item_factors.unpadded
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


def factors():
    """On a tenth of the users and ratings, as the peer's exact solver takes minutes otherwise."""
    matrix = ratings_matrix(ratings_file(13_849, 2_674, 2_000_000))

    def row(count):
        cells = [count]
        for solver in ("cg", "cholesky"):
            rival = peer(matrix, count, solver == "cholesky", 2 if solver == "cg" else 1)[0]
            seconds = ours(matrix, count, solver, iterations=2)[0]
            cells += [rival, seconds, f"{rival / seconds:.1f}x"]
        return cells

    header = ["Factors", "`implicit` CG", "alswr CG", "Ratio", "`implicit` exact", "alswr exact"]
    print_table([*header, "Ratio"], map(row, (10, 50, 100, 256)))


def ranks():
    words = "train", ratings_file(), "-o", SCRATCH / "model.h5", "--iterations", 5, "--json"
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


def main(names=()):
    run_parts((iterations, factors, ranks, start), names)


if __name__ == "__main__":
    main(sys.argv[1:])
