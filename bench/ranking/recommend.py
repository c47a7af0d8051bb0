"""Top-10 lists against `implicit`, which is given the same factors and seen items.

python -m bench.ranking.recommend [everybody | calls | details]...
"""

import itertools
import statistics
import warnings
from functools import partial

import numpy as np
import polars as pl
import scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

import alswr
from bench.common import (
    CORES,
    SCRATCH,
    print_table,
    ratings_file,
    run_alswr,
    run_parts,
    side_by_side,
    timed,
)

KINDS = {
    "explicit": ["--explicit"],
    "implicit": ["--implicit", "--value-col=none", "--reg-power=0"],
}
GENRES = ["Drama", *(f"Genre{number}" for number in range(2, 19))]


def model_file(kind):
    """Trained once. The implicit one has the only penalty that the peer can fold in with."""
    path = SCRATCH / f"recommend-{kind}.h5"
    if not path.exists():
        run_alswr("train", ratings_file(), "-o", path, *KINDS[kind])
    return path


def details_file():
    """A title and up to three genres for each item. The first genres are the commonest."""
    if not (path := SCRATCH / "details.csv").exists():
        shares, items = 1 / np.arange(2, len(GENRES) + 2), range(1, 26_745)
        drawn = np.random.default_rng(0).choice(GENRES, (len(items), 3), p=shares / shares.sum())
        titles = [f"The film that has the number {item}" for item in items]
        genres = ["|".join(dict.fromkeys(own)) for own in drawn]
        pl.DataFrame({"item": items, "title": titles, "genres": genres}).write_csv(path)
    return path


def peer_of(model):
    """It has no biases, so on an explicit model it does a little less work than we do."""
    warnings.filterwarnings("ignore", message=".*BLAS")
    peer = AlternatingLeastSquares(64, model.objective.reg, num_threads=CORES)
    # Copies, as its solver refuses the model's read-only arrays.
    peer.user_factors, peer.item_factors = model.user_factors.copy(), model.item_factors.copy()
    seen = model.seen
    confidences = 1 + model.objective.alpha * seen.values
    return peer, scipy.sparse.csr_matrix((confidences, seen.columns, seen.starts.astype("i4")))


def at_best_blas(timing):
    """The peer's time with one BLAS thread or with all, whichever is shorter."""
    times = []
    for threads in sorted({1, CORES}):
        with threadpool_limits(threads, "blas"):
            times.append(timing())
    return min(times)


def check_agreement(model, frame, peer_ids):
    """Float32 sums in another order may swap two items whose scores nearly tie."""
    ours = frame["item"].to_numpy().reshape(-1, 10)
    same = np.mean(model.all_item_ids().to_numpy()[peer_ids] == ours)
    assert same > 0.995, f"only {same:.2%} of the entries agree"


def all_users():
    """The peer has a row for each number of BLAS threads, and a ratio is against the quicker."""
    peer, seen = peer_of(model := alswr.load(model_file("implicit")))
    rows = np.arange(seen.shape[0])

    def by_peer(threads):
        with threadpool_limits(threads, "blas"):
            return timed(peer.recommend, rows, seen)

    peers = {
        f"`implicit`, in memory, BLAS threads {n}": partial(by_peer, n) for n in sorted({1, CORES})
    }
    jobs = dict(peers)
    for kind in KINDS:
        jobs[f"{kind} model, `model.recommend()`"] = alswr.load(model_file(kind)).recommend
        command = partial(run_alswr, "recommend", model_file(kind), "-o", SCRATCH / "lists.csv")
        jobs[f"{kind} model, the command, one process"] = command
        jobs[f"{kind} model, the command, {CORES} ranks"] = partial(command, ranks=CORES)
    runs = side_by_side(jobs)
    seconds, (peer_ids, _) = min((runs[name] for name in peers), key=lambda run: run.seconds)
    check_agreement(model, model.recommend(), peer_ids)
    return [(name, run.seconds, seconds / run.seconds) for name, run in runs.items()]


def median_milliseconds(call, arguments):
    call(arguments[0])
    return 1000 * statistics.median(timed(call, own).seconds for own in arguments)


def single_calls():
    """Both sides get their arguments ready-made."""
    model = alswr.load(model_file("implicit"))
    peer, seen = peer_of(model)
    users, items = model.users.local.to_numpy(), model.all_item_ids().to_numpy()
    rng = np.random.default_rng(0)
    for (size, count), fresh in itertools.product([(1, 500), (1000, 7)], [False, True]):
        draws = [rng.choice(len(users), size, replace=False) for _ in range(count)]
        asked = [{"users": users[rows].tolist()} for rows in draws]
        if fresh:
            own = [{int(r): items[seen[r].indices].tolist() for r in rows} for rows in draws]
            asked = [{"history": history} for history in own]
        given = [(rows if size > 1 else int(rows[0]), seen[rows]) for rows in draws]

        def call_peer(arguments, fresh=fresh):
            return peer.recommend(*arguments, recalculate_user=fresh)

        if size > 1:
            check_agreement(model, model.recommend(**asked[0]), call_peer(given[0])[0])
        ours = median_milliseconds(lambda options: model.recommend(**options), asked)
        theirs = at_best_blas(lambda given=given: median_milliseconds(call_peer, given))
        yield f"{size:,} {'folded in' if fresh else 'stored'}", ours, theirs, theirs / ours


def calls_with_details():
    model, path = alswr.load(model_file("implicit")), details_file()
    rng, ruled = np.random.default_rng(0), {"filter": "genres=Drama"}
    users, items = (rng.choice(ids, 500).tolist() for ids in (model.user_ids, model.item_ids))
    for title, options in {
        "no details": {},
        "titles, from a file": {"items": path},
        "titles and a filter, from a file": {"items": path, **ruled},
        "titles and a filter, from `model.catalog`": {"items": model.catalog(path), **ruled},
        "titles and a filter, from a frame": {"items": pl.read_csv(path), **ruled},
    }.items():
        listed = median_milliseconds(lambda n, o=options: model.recommend(user=n, **o), users)
        yield (
            title,
            listed,
            median_milliseconds(lambda n, o=options: model.similar(id=n, **o), items),
        )


def details():
    print_table(["One call with", "`recommend`, ms", "`similar`, ms"], calls_with_details())


def everybody():
    print_table(["Top 10 for all users", "Seconds", "Ratio"], all_users())


def calls():
    print_table(["Users in a call", "alswr, ms", "`implicit`, ms", "Ratio"], single_calls())


if __name__ == "__main__":
    run_parts(everybody, calls, details)
