"""What priors gain and cost, beside myFM, LightFM and cmfrec at their best on the test rows.

python -m bench.als.priors [ratings | cold | warm | large]...
"""

import io
import subprocess
import tarfile
import time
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
    print_table,
    run_parts,
    run_python,
    split_ratings,
)

TARGETS = {"ml-latest-small/ratings.csv": 0.845, "movietweetings/ratings.dat": 1.520}
MOST_SWEEPS, MOST_EPOCHS, TOP = 200, 20, 20
BEFORE_PRIORS = "9974030"


def timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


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
    seconds = timed(lambda: model.fit(main[~held], values[~held], train, **options))[1]
    return seconds - found["judging"], found["rmse"]


def ratings():
    def rows_of(name):
        rows, target = rated(name), TARGETS[name]
        training, test = every(10, rows)
        tried = [(*myfm_until(rows, target, rank), rank) for rank in (4, 10)]
        rival, rmse, rank = min(tried, key=lambda own: (max(own[1], target), own[0]))
        name = name.partition("/")[0]
        yield [name, f"myFM, rank {rank}", f"{rmse:.4f}", "", rival, ""]
        for title, options in {
            "`train`": {},
            f"`train --factors {rank}`": {"factors": rank},
        }.items():
            alswr.train(training, **options)  # loads the kernels
            model, seconds = timed(lambda options=options: alswr.train(training, **options))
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
    seen, wanted = (
        sp.csr_matrix((np.ones(len(own), "f4"), (own["user"], own["item"])), shape)
        for own in (training, test)
    )
    is_new, used = np.arange(len(items)) % 5 == 4, np.flatnonzero(seen.getnnz(0))
    seen, wanted, users = seen[:, used], wanted[:, is_new], np.flatnonzero(wanted.getnnz(1))

    def recall(scores):
        best = np.argpartition(-scores, TOP)[:, :TOP]
        hits = wanted[users[:, None], best].sum(axis=1).A1
        return float(np.mean(hits / wanted[users].getnnz(1)))

    def of_factors(people, things, biases=0):
        return max(
            recall(people[users] @ own.T + b)
            for own, b in ((things, biases), (normalize(things), 0))
        )

    def ours(fit):
        fit(training[:3000], items=items[::4], text_col="text")  # loads the kernels
        model, seconds = timed(lambda: fit(training, items=items, text_col="text"))
        allowed = np.flatnonzero(is_new).tolist()
        return alswr.evaluate(model, test, top=TOP, allow=allowed)["recall"], seconds

    def lightfm():
        model, seconds, found = LightFM(128, loss="warp", random_state=0), 0, []
        for _ in range(MOST_EPOCHS // 4):
            options = {"item_features": words[used], "epochs": 4, "num_threads": CORES}
            seconds += timed(lambda o=options: model.fit_partial(seen, **o))[1]
            biases, things = model.get_item_representations(words[is_new])
            found.append((of_factors(model.user_embeddings, things, biases), seconds))
        return max(found)

    def cmfrec(weight):
        options = {"lambda_": 30, "alpha": 40, "w_user": weight, "nthreads": CORES}
        model = CMF_implicit(128, NA_as_zero_user=True, center_U=False, **options)
        with threadpool_limits(1, "blas"):  # its items stand where users do, to be folded in
            seconds = timed(lambda: model.fit(seen.T.tocoo(), U=words[used].tocoo()))[1]
            things = [
                model.factors_cold(U_col=own.indices, U_val=own.data) for own in words[is_new]
            ]
        return of_factors(model.B_, np.array(things)), seconds

    rows = {
        "alswr `train`": lambda: ours(alswr.train),
        "alswr `hybrid`": lambda: ours(alswr.hybrid),
        "LightFM": lightfm,
        "cmfrec": lambda: max(map(cmfrec, (30, 300))),
        "TF-IDF cosine": lambda: (
            recall((seen[users] @ words[used] @ words[is_new].T).toarray()),
            "",
        ),
    }
    found = ((name, *run()) for name, run in rows.items())
    print_table(["Model", "Recall@20", "Seconds"], ([n, f"{r:.4f}", s] for n, r, s in found))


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

    def row(name, source):
        def train(data):
            words = "-P", "-m", "alswr", "train", data, "-o", SCRATCH / "priors.h5", "--quiet"
            return run_python(*words, env={"PYTHONPATH": str(source)})

        seconds = min(train(folder / "train.csv").seconds for _ in range(2))  # the first compiles
        test = pl.read_csv(folder / "test.csv")
        errors = alswr.predict(SCRATCH / "priors.h5", test)["prediction"] - test["rating"]
        return [name, seconds, f"{(errors**2).mean() ** 0.5:.4f}"]

    rows = map(row, ("Without priors", "With priors"), (before, ROOT))
    print_table(["`alswr train`", "Seconds", "RMSE"], rows)


if __name__ == "__main__":
    run_parts(ratings, cold, warm, large)
