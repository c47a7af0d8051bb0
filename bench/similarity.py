"""Exact sparse neighbours beside similaripy, sparse_dot_topn and implicit, on the same cores.

python -m bench.similarity items | reuters | documents | commands | ranks | million [PEER...]
"""

import sys
import time

import numpy as np
import polars as pl
import scipy.sparse

import alswr
from bench.common import (
    CORES,
    REAL_DATA,
    SCRATCH,
    best_seconds,
    print_table,
    ratings_file,
    ratings_matrix,
    run_alswr,
    run_python,
)


def by_similaripy(rows, top):
    import similaripy

    return similaripy.cosine(rows, k=top, num_threads=CORES, verbose=False, format_output="csr")


def by_sparse_dot_topn(rows, top):
    from sklearn.preprocessing import normalize
    from sparse_dot_topn import sp_matmul_topn

    rows = normalize(rows)
    return sp_matmul_topn(rows, rows.T.tocsr(), top_n=top, n_threads=CORES)


def by_implicit(rows, top):
    from implicit.nearest_neighbours import all_pairs_knn, normalize

    columns = normalize(rows).T.tocsr().astype(np.float64)
    return all_pairs_knn(columns, top, show_progress=False, num_threads=CORES)


PEERS = {
    "similaripy": by_similaripy,
    "sparse_dot_topn": by_sparse_dot_topn,
    "implicit": by_implicit,
}


def timed_peers(rows, top, ours, names):
    """Each peer's seconds, and how far its sum of scores lies from ours."""
    for name in names or PEERS:
        PEERS[name](rows[:100], top)  # imports are not timed
        started = time.perf_counter()
        found = PEERS[name](rows, top + 1).tocsr()  # peers list the row itself too
        seconds = time.perf_counter() - started
        total = found.data.sum(dtype=np.float64) - found.diagonal().sum(dtype=np.float64)
        yield name, seconds, f"{abs(total / ours['score'].cast(pl.Float64).sum() - 1):.0e}"


def compare(rows, top, names, extra=()):
    ours = alswr.similar(rows, of="users", top=top)
    seconds = best_seconds(lambda: alswr.similar(rows, of="users", top=top), 2)
    lines = [("alswr", seconds, ""), *extra, *timed_peers(rows, top, ours, names)]
    header = "", "Seconds", "Sum of scores differs by", "Over alswr"
    print_table(header, [(*line, line[1] / seconds) for line in lines])


def items(names):
    rows = ratings_matrix(ratings_file()).T.tocsr()
    by_llr = best_seconds(lambda: alswr.similar(rows, of="users", top=50, measure="llr"), 2)
    compare(rows, 50, names, [("alswr by LLR", by_llr, "")])


def texts(table, names):
    from sklearn.feature_extraction.text import TfidfVectorizer

    started = time.perf_counter()
    rows = TfidfVectorizer(token_pattern=r"\w+", dtype=np.float32).fit_transform(table["text"])
    vectorising = time.perf_counter() - started
    from_text = best_seconds(lambda: alswr.similar(table, text_col="text"), 2)
    extra = [("alswr from text", from_text, ""), ("scikit-learn's TF-IDF", vectorising, "")]
    compare(rows, 10, names, extra)


def reuters(names):
    path, columns = REAL_DATA / "reuters" / "docs.tsv.gz", ["id", "text"]
    table = pl.read_csv(
        path, separator="\t", has_header=False, new_columns=columns, quote_char=None
    )
    texts(table.fill_null(""), names)


def documents(names, count=40_000, terms=15_000):
    """Words by Zipf's law, about 120 to a document."""
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(count), rng.lognormal(4.6, 0.6, count).astype(int) + 1)
    chances = 1 / np.arange(1, terms + 1)
    words = pl.DataFrame(
        {"id": ids, "word": rng.choice(terms, len(ids), p=chances / chances.sum())}
    )
    text = pl.format("w{}", "word").str.join(" ")
    texts(words.group_by("id", maintain_order=True).agg(text=text), names)


def commands(_):
    path, out = ratings_file(), SCRATCH / "similar.parquet"
    jobs = {
        "similar --top 50": ("similar", path, "--top", 50, "-o", out),
        "cooccur": ("cooccur", path, "-o", SCRATCH / "cooccur.h5"),
        "recommend, for everybody": ("recommend", SCRATCH / "cooccur.h5", "-o", out),
    }
    runs = {name: run_alswr(*words) for name, words in jobs.items()}
    lines = [(name, run.seconds, run.peak_bytes / 1e9) for name, run in runs.items()]
    print_table(("Command", "Seconds", "Peak GB"), lines)


def ranks(_):
    """Items are numbered by popularity, which is the worst order for blocks of equal size."""
    rows = ratings_matrix(ratings_file()).T.tocsr()
    rows = rows[np.argsort(-np.diff(rows.indptr))]
    scipy.sparse.save_npz(SCRATCH / "skewed.npz", rows, compressed=False)
    one, two = (run_python("-m", "bench.similarity", "rank", ranks=n).facts for n in (1, 2))
    lines = [(name, one[name], two[name], one[name] / two[name] / 2) for name in one]
    print_table(("", "1 rank", "2 ranks", "Efficiency"), lines)


def rank(_):
    import json

    from mpi4py import MPI

    from alswr.data.building import build_matrix
    from alswr.io.ratings import read_ratings
    from alswr.models.neighbors import Named, neighbors_of
    from alswr.options.reading import ReadOptions
    from alswr.options.similarity import SimilarOptions
    from alswr.parallel.group import Group

    group, rows = Group(MPI.COMM_WORLD, 1), scipy.sparse.load_npz(SCRATCH / "skewed.npz")
    matrix = build_matrix(group, read_ratings(group, rows, ReadOptions()), "last")
    table, options = Named(matrix.users, matrix.by_user), SimilarOptions(top=50)
    jobs = {
        "neighbours": lambda: neighbors_of(table, options),
        "alswr.similar": lambda: alswr.similar(
            rows, of="users", top=50, comm=group.comm, threads=1
        ),
    }
    seconds = {name: max(group.gather_all(best_seconds(job, 2))) for name, job in jobs.items()}
    if group.is_root:
        print(json.dumps(seconds))


def million(_):
    path = ratings_file(users=1_000_000, items=1_000_000, ending="parquet")
    runs = {
        n: run_alswr("similar", path, "-o", SCRATCH / "million.parquet", ranks=n) for n in (1, 2)
    }
    lines = [(n, run.seconds, run.peak_bytes / 1e9) for n, run in runs.items()]
    print_table(("Ranks", "Seconds", "Peak GB a rank"), lines)


if __name__ == "__main__":
    parts = items, reuters, documents, commands, ranks, rank, million
    {part.__name__: part for part in parts}[sys.argv[1]](sys.argv[2:])
