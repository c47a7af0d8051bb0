"""What priors gain and cost, beside myFM, LightFM and cmfrec at their best on the test rows.

python -m bench.als.priors [ratings | cold | warm | large]...
"""

import io
import subprocess
import tarfile
import time
from functools import partial
from itertools import chain

import numpy as np
import polars as pl
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import alswr
from bench.als.quality import every, random_fifth
from bench.common import (
    CORES,
    REAL_DATA,
    ROOT,
    SCRATCH,
    Timed,
    print_table,
    run_parts,
    run_python,
    side_by_side,
    small_ratings,
    split_ratings,
    timed,
)

TARGETS = {"ml-latest-small/ratings.csv": 0.845, "movietweetings/ratings.dat": 1.520}
MOST_SWEEPS, MOST_EPOCHS, TOP = 200, 20, 20
BEFORE_PRIORS = "9974030"


def rated(name):
    text = (REAL_DATA / name).read_bytes().replace(b"::", b",")
    columns = ["user", "item", "rating", "time"]
    return pl.read_csv(text, has_header=name.endswith("csv"), new_columns=columns)


def one_hot(numbers):
    return sp.csr_matrix((np.ones(len(numbers)), (np.arange(len(numbers)), numbers)))


def myfm_until(rows, target, rank):
    """Seconds of sampling until the mean prediction has that RMSE, and the RMSE reached.

    It has the same evidence: who rated what on both sides, the day, and the user's own day.
    """
    import myfm

    held, values = np.arange(len(rows)) % 10 == 9, rows["rating"].to_numpy().astype(float)
    day = pl.col("time") // 86_400
    keys = rows.select("user", "item", day, sitting=pl.col("user") * 10**6 + day)
    users, items, *days = (np.unique(own.to_numpy(), return_inverse=True)[1] for own in keys)
    seen = one_hot(users)[~held].T @ one_hot(items)[~held]
    days = [one_hot(own) for own in days]
    sides = [
        sp.hstack([sp.eye(own.shape[0]), sp.diags(own.getnnz(1).clip(1) ** -0.5) @ own]).tocsr()
        for own in (seen, seen.T)
    ]
    main, groups = sp.hstack(days).tocsr(), [own.shape[1] for own in days]
    train, test = (
        [
            myfm.RelationBlock(own[part], side)
            for own, side in zip((users, items), sides, strict=True)
        ]
        for part in (~held, held)
    )
    draws, found = [], {"judging": 0.0, "rmse": np.inf}

    def judge(sweep, sample, *_):
        started = time.perf_counter()
        draws.append(sample.predict_score(main[held], test))
        mean = np.mean(draws[len(draws) // 5 :], axis=0).clip(values.min(), values.max())
        found["rmse"] = min(found["rmse"], np.sqrt(np.mean((mean - values[held]) ** 2)))
        found["judging"] += time.perf_counter() - started
        return bool(found["rmse"] <= target), None

    model, shapes = myfm.MyFMRegressor(rank), [*groups, *seen.shape, *seen.shape[::-1]]
    options = {
        "n_iter": MOST_SWEEPS,
        "n_kept_samples": 1,
        "group_shapes": shapes,
        "callback": judge,
    }
    seconds = timed(lambda: model.fit(main[~held], values[~held], train, **options)).seconds
    return Timed(seconds - found["judging"], found["rmse"])


def ratings():
    def trained(rows, **options):
        return timed(partial(alswr.train, **options), every(10, rows)[0])

    def rows_of(name):
        rows, target = rated(name), TARGETS[name]
        training, test = every(10, rows)
        once_each = partial(side_by_side, warm_up=[rows[::7]])
        tried = once_each({n: partial(myfm_until, target=target, rank=n) for n in (4, 10)}, rows)
        rank = min(tried, key=lambda n: (max(tried[n].result, target), tried[n].seconds))
        (rival, rmse), name = tried[rank], name.partition("/")[0]
        yield [name, f"myFM, rank {rank}", f"{rmse:.4f}", "", rival, ""]
        jobs = {"`train`": trained, f"`train --factors {rank}`": partial(trained, factors=rank)}
        for title, (seconds, model) in once_each(jobs, rows).items():
            counts = model.recommend().join(training.group_by("item").len(), on="item")["len"]
            figures = f"{alswr.evaluate(model, test)['rmse']:.4f}", f"{(counts < 5).mean():.1%}"
            yield [name, title, *figures, seconds, f"{rival / seconds:.1f}x"]

    header = ["Data", "Model", "RMSE", "Top 10 with under 5 ratings", "Seconds", "Ratio"]
    print_table(header, chain.from_iterable(map(rows_of, TARGETS)))


def citeulike():
    names = "train", "test", "items"
    return [pl.read_csv(REAL_DATA / "citeulike" / f"{name}.csv.gz") for name in names]


def cold():
    from cmfrec import CMF_implicit
    from lightfm import LightFM
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    training, test, items = citeulike()
    words = TfidfVectorizer(sublinear_tf=True, min_df=2, dtype=np.float32)
    words = words.fit_transform(items["text"].fill_null(""))
    shape = max(training["user"].max(), test["user"].max()) + 1, len(items)

    def matrix(rows):
        return sp.csr_matrix((np.ones(len(rows), "f4"), (rows["user"], rows["item"])), shape)

    is_new, used = np.arange(len(items)) % 5 == 4, np.flatnonzero(matrix(training).getnnz(0))
    wanted, users = matrix(test)[:, is_new], np.flatnonzero(matrix(test).getnnz(1))

    def recall(scores):
        best = np.argpartition(-scores, TOP)[:, :TOP]
        hits = wanted[users[:, None], best].sum(axis=1).A1
        return float(np.mean(hits / wanted[users].getnnz(1)))

    def of_factors(people, things, biases=0):
        return max(
            recall(people[users] @ own.T + b)
            for own, b in ((things, biases), (normalize(things), 0))
        )

    def ours(fit, rows):
        seconds, model = timed(lambda: fit(rows, items=items, text_col="text"))
        allowed = np.flatnonzero(is_new).tolist()
        return Timed(seconds, alswr.evaluate(model, test, top=TOP, allow=allowed)["recall"])

    def best(runs):
        return max(runs, key=lambda run: run.result)

    def lightfm(rows):
        model, seconds, found = LightFM(128, loss="warp", random_state=0), 0, []
        options = {"item_features": words[used], "epochs": 4, "num_threads": CORES}
        for _ in range(MOST_EPOCHS // 4):
            seconds += timed(partial(model.fit_partial, **options), matrix(rows)[:, used]).seconds
            biases, things = model.get_item_representations(words[is_new])
            found.append(Timed(seconds, of_factors(model.user_embeddings, things, biases)))
        return best(found)

    def cmfrec(weight, use_cg, rows):
        options = {"lambda_": 30, "alpha": 40, "w_user": weight, "nthreads": CORES}
        model = CMF_implicit(128, NA_as_zero_user=True, center_U=False, use_cg=use_cg, **options)
        seen = matrix(rows)[:, used]
        with threadpool_limits(1, "blas"):  # its items stand where users do, to be folded in
            seconds = timed(lambda: model.fit(seen.T.tocoo(), U=words[used].tocoo())).seconds
            things = [
                model.factors_cold(U_col=own.indices, U_val=own.data) for own in words[is_new]
            ]
        if not np.isfinite(things).all():  # its conjugate gradient gives NaN in some runs
            return Timed(seconds, -np.inf)
        return Timed(seconds, of_factors(model.B_, np.array(things)))

    jobs = {
        "alswr `train`": partial(ours, alswr.train),
        "alswr `hybrid`": partial(ours, alswr.hybrid),
        "LightFM": lightfm,
        "cmfrec, conjugate gradient": lambda rows: best(cmfrec(w, True, rows) for w in (30, 300)),
        "cmfrec, Cholesky": lambda rows: best(cmfrec(w, False, rows) for w in (30, 300)),
    }
    runs = side_by_side(jobs, training, warm_up=[training[::10]])
    rows = [
        [name, f"{found:.4f}" if found >= 0 else "failed", seconds]
        for name, (seconds, found) in runs.items()
    ]
    cosines = matrix(training)[users] @ words @ words[is_new].T
    rows.append(["TF-IDF cosine", f"{recall(cosines.toarray()):.4f}", ""])
    print_table(["Model", "Recall@20", "Seconds"], rows)


def warm():
    """Only used items are to be found: among themselves, and then among all that are listed."""
    training, _, items = citeulike()
    training, test = random_fifth(training)
    test = test.join(training, "item", "semi")
    shuffled = items.with_columns(pl.col("text").shuffle(0))

    def row(name, table):
        described = {} if table is None else {"items": table, "text_col": "text"}
        models = (
            alswr.train(training, factors=128, **described),
            alswr.hybrid(training, **described),
        )
        found = [alswr.evaluate(own, test, top=TOP) for own in models]
        pairs = ((own.get("warm", own)["recall"], own["recall"]) for own in found)
        return [name, *(f"{alone:.4f} / {among_all:.4f}" for alone, among_all in pairs)]

    tables = {"None": None, "The words": items, "Another article's words": shuffled}
    print_table(["Features", "`train`", "`hybrid`"], map(row, tables, tables.values()))


def large():
    """The whole command, beside that of the last commit without priors."""
    before, folder = SCRATCH / BEFORE_PRIORS, split_ratings()
    archive = subprocess.check_output(["git", "archive", BEFORE_PRIORS, "alswr"], cwd=ROOT)
    tarfile.open(fileobj=io.BytesIO(archive)).extractall(before, filter="data")  # noqa: SIM115

    def train(source, data):
        model = SCRATCH / f"priors-{source.name}.h5"
        words = "-P", "-m", "alswr", "train", data, "-o", model, "--quiet"
        return Timed(run_python(*words, env={"PYTHONPATH": str(source)}).seconds, model)

    def rmse(model):
        test = pl.read_csv(folder / "test.csv")
        errors = alswr.predict(model, test)["prediction"] - test["rating"]
        return f"{(errors**2).mean() ** 0.5:.4f}"

    jobs = {"Without priors": partial(train, before), "With priors": partial(train, ROOT)}
    runs = side_by_side(jobs, folder / "train.csv", warm_up=[small_ratings()], runs=2)
    rows = ([name, seconds, rmse(model)] for name, (seconds, model) in runs.items())
    print_table(["`alswr train`", "Seconds", "RMSE"], rows)


if __name__ == "__main__":
    run_parts(ratings, cold, warm, large)
