"""Accuracy with no options, beside peers at the settings that are best on the test set itself.

python -m bench.als.quality [explicit | implicit | cost | tuned]...
"""

import itertools
from functools import partial

import numpy as np
import polars as pl
import scipy.sparse
from threadpoolctl import threadpool_limits

import alswr
from bench.common import (
    CORES,
    REAL_DATA,
    print_table,
    ratings_file,
    run_parts,
    side_by_side,
    timed,
)

COLUMNS = ["user", "item", "value"]


def read(name, **options):
    text = (REAL_DATA / name).read_bytes()
    table = pl.read_csv(text.replace(b"::", b",") if "ratings.dat" in name else text, **options)
    return table.select(pl.nth(n).alias(COLUMNS[n]) for n in range(min(3, table.width)))


def pairs(name):
    return read(f"{name}.tsv.gz", separator="\t", has_header=False)


def every(nth, table):
    held = pl.int_range(pl.len()) % nth == nth - 1
    return table.filter(~held), table.filter(held)


def random_fifth(table):
    return every(5, table.sample(fraction=1, shuffle=True, seed=0))


EXPLICIT = {
    "ml-latest-small": lambda: every(10, read("ml-latest-small/ratings.csv")),
    "MovieTweetings": lambda: every(10, read("movietweetings/ratings.dat", has_header=False)),
}
IMPLICIT = {
    "Gowalla": lambda: (pairs("gowalla/train"), pairs("gowalla/test")),
    "Last.fm plays": lambda: random_fifth(read("lastfm/user_artists.dat", separator="\t")),
    "Tmall purchases": lambda: (pairs("tmall/buy.train"), pairs("tmall/buy.test")),
    "ml-latest-small, unrated": lambda: random_fifth(read("ml-latest-small/ratings.csv")[:, :2]),
}


def cost():
    """What the search costs, beside one fit with the values that it chose."""

    def row(name, training, implicit):
        facts = alswr.train(training, implicit=implicit).training
        chosen = {name: facts[name] for name in ("reg", "reg_power", "alpha")[: 2 + implicit]}
        train = partial(alswr.train, training, implicit=implicit)
        runs = side_by_side({"auto": train, "fixed": partial(train, **chosen)}, runs=2)
        auto, fixed = runs["auto"].seconds, runs["fixed"].seconds
        return [name, auto, fixed, f"{auto / fixed:.1f}x"]

    real = (
        row(name, split()[0], name in IMPLICIT) for name, split in (EXPLICIT | IMPLICIT).items()
    )
    large = (
        row(f"20M generated, {kind}", ratings_file(), kind == "implicit")
        for kind in ("explicit", "implicit")
    )
    print_table(
        ["Data", "`auto`, seconds", "Fixed, seconds", "Ratio"], itertools.chain(real, large)
    )


def cmfrec_rmse(training, test, reg, scaled):
    from cmfrec import CMF

    model = CMF(k=64, lambda_=reg, scale_lam=scaled, nthreads=CORES, verbose=False)
    model.fit(training.to_pandas().set_axis(["UserId", "ItemId", "Rating"], axis=1))
    predictions = model.predict(test["user"].to_numpy(), test["item"].to_numpy())
    predictions = predictions.clip(training["value"].min(), training["value"].max())
    return float(np.sqrt(np.mean((predictions - test["value"].to_numpy()) ** 2)))


def explicit():
    grid = [(reg, False) for reg in (3, 5, 7, 10, 14, 20, 30, 45)]
    grid += [(reg, True) for reg in (0.1, 0.15, 0.2, 0.3, 0.5, 1)]

    def row(name):
        training, test = EXPLICIT[name]()
        model = alswr.train(training)
        with threadpool_limits(1, "blas"):
            rival, reg, scaled = min((cmfrec_rmse(training, test, *at), *at) for at in grid)
        rare = model.recommend().join(training.group_by("item").len(), on="item", coalesce=True)
        figures = (
            f"{alswr.evaluate(model, test)['rmse']:.4f}",
            f"{rival:.4f} (λ {reg}{'·n' * scaled})",
        )
        return [name, *figures, f"{(rare['len'] < 5).mean():.1%}"]

    header = ["Data", "RMSE", "cmfrec's best", "Top 10 with under 5 ratings"]
    print_table(header, map(row, EXPLICIT))


def implicit_recall(training, test, weight, reg):
    from implicit.cpu.als import AlternatingLeastSquares

    users, items = (np.unique(training[name].to_numpy()) for name in COLUMNS[:2])
    values = training["value"].to_numpy() if "value" in training else np.ones(len(training))
    cells = np.searchsorted(users, training["user"]), np.searchsorted(items, training["item"])
    matrix = scipy.sparse.csr_matrix((1 + weight * values / values.mean(), cells), dtype="f4")
    model = AlternatingLeastSquares(64, reg, num_threads=CORES, random_state=0)
    model.fit(matrix, show_progress=False)
    lists = model.recommend(np.arange(len(users)), matrix, N=20)[0].ravel()
    listed = pl.DataFrame({"user": np.repeat(users, 20), "item": items[lists], "hit": 1})
    hits = test.join(listed, on=["user", "item"], how="left").group_by("user")
    return hits.agg(pl.col("hit").sum() / pl.len())["hit"].mean()


def climb(score, start, steps):
    """The best grid point that steps in each coordinate can reach, as (score, point)."""
    scores, best = {start: score(*start)}, None
    while best != (best := max(scores, key=scores.get)):
        for axis, power in itertools.product(range(len(start)), (1, -1)):
            point = tuple(x * steps[n] ** (power * (n == axis)) for n, x in enumerate(best))
            if point not in scores:
                scores[point] = score(*point)
    return scores[best], best


def implicit():
    def row(name):
        training, test = IMPLICIT[name]()
        model = alswr.train(training, implicit=True)
        recall = alswr.evaluate(model, test, top=20)["recall"]
        with threadpool_limits(1, "blas"):
            rival, (weight, reg) = climb(
                lambda *at: implicit_recall(training, test, *at), (32, 64), (2, 2)
            )
        best = f"{rival:.4f} (mean α·r {weight:g}, λ {reg:g})"
        return [name, f"{recall:.4f}", best, f"{recall / rival - 1:+.1%}"]

    header = ["Data", "Recall@20", "`implicit`'s best", "Difference"]
    print_table(header, map(row, IMPLICIT))


def tuned():
    training, test = IMPLICIT["Gowalla"]()
    seconds, model = timed(lambda: alswr.tune(training, budget="10m"))
    facts = model.training
    chosen = "{factors} factors, λ {reg:.3g}·n^{reg_power:.2f}, α {alpha:.3g}".format(**facts)
    recall = f"{alswr.evaluate(model, test, top=20)['recall']:.4f}"
    header = ["Data", "Recall@20", "Trials", "Seconds", "Chosen"]
    print_table(header, [["Gowalla", recall, len(facts["trials"]), round(seconds), chosen]])


if __name__ == "__main__":
    run_parts(explicit, implicit, cost, tuned)
