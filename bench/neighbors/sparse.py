"""Exact sparse neighbours beside similaripy, sparse_dot_topn and implicit, on the same cores.

python -m bench.neighbors.sparse [items | reuters | documents | commands | ranks | million]...
"""

from functools import partial

import numpy as np
import polars as pl
import scipy.sparse

import alswr
from bench.common import (
    REAL_DATA,
    SCRATCH,
    best_seconds,
    print_table,
    ratings_file,
    ratings_matrix,
    run_alswr,
    run_parts,
    run_python,
    side_by_side,
    small_ratings,
)
from bench.peers.neighbors import COSINE


def once_each(jobs, rows):
    return side_by_side(jobs, rows, warm_up=[rows[::20]])


def compare(rows, top, others):
    """`others` are timed runs to show between ours and the peers', which list each row too."""
    peers = {name: partial(peer, top=top + 1) for name, peer in COSINE.items()}
    runs = once_each({"alswr": partial(alswr.similar, of="users", top=top)} | peers, rows)
    seconds, ours = runs.pop("alswr")

    def gap(found):
        found = found.tocsr()
        total = found.data.sum(dtype=np.float64) - found.diagonal().sum(dtype=np.float64)
        return f"{abs(total / ours['score'].cast(pl.Float64).sum() - 1):.0e}"

    lines = [("alswr", seconds, ""), *((name, run.seconds, "") for name, run in others.items())]
    lines += [(name, run.seconds, gap(run.result)) for name, run in runs.items()]
    header = "Program", "Seconds", "Sum of scores differs by", "Ratio"
    print_table(header, [(*line, line[1] / seconds) for line in lines])


def items():
    rows = ratings_matrix(ratings_file()).T.tocsr()
    by_llr = partial(alswr.similar, of="users", top=50, measure="llr")
    compare(rows, 50, once_each({"alswr by LLR": by_llr}, rows))


def texts(table):
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(token_pattern=r"\w+", dtype=np.float32)
    jobs = {
        "alswr from text": partial(alswr.similar, text_col="text"),
        "scikit-learn's TF-IDF": lambda table: vectorizer.fit_transform(table["text"]),
    }
    runs = once_each(jobs, table)
    compare(runs["scikit-learn's TF-IDF"].result, 10, runs)


def reuters():
    path, columns = REAL_DATA / "reuters" / "docs.tsv.gz", ["id", "text"]
    table = pl.read_csv(
        path, separator="\t", has_header=False, new_columns=columns, quote_char=None
    )
    texts(table.fill_null(""))


def documents(count=40_000, terms=15_000):
    """Words by Zipf's law, about 120 to a document."""
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(count), rng.lognormal(4.6, 0.6, count).astype(int) + 1)
    chances = 1 / np.arange(1, terms + 1)
    words = pl.DataFrame(
        {"id": ids, "word": rng.choice(terms, len(ids), p=chances / chances.sum())}
    )
    text = pl.format("w{}", "word").str.join(" ")
    texts(words.group_by("id", maintain_order=True).agg(text=text))


def commands():
    model, out = SCRATCH / "cooccur.h5", SCRATCH / "similar.parquet"
    jobs = {
        "similar --top 50": lambda path: run_alswr("similar", path, "--top", 50, "-o", out),
        "cooccur": lambda path: run_alswr("cooccur", path, "-o", model),
        "recommend, for everybody": lambda _: run_alswr("recommend", model, "-o", out),
    }
    runs = side_by_side(jobs, ratings_file(), warm_up=[small_ratings()])
    lines = [(name, run.seconds, run.peak_bytes / 1e9) for name, run in runs.items()]
    print_table(("Command", "Seconds", "Peak GB"), lines)


def ranks():
    """Items are numbered by popularity, which is the worst order for blocks of equal size."""
    rows = ratings_matrix(ratings_file()).T.tocsr()
    rows = rows[np.argsort(-np.diff(rows.indptr))]
    scipy.sparse.save_npz(SCRATCH / "skewed.npz", rows, compressed=False)
    one, two = (
        run_python("-c", "import bench.neighbors.sparse as b; b.rank()", ranks=n).facts
        for n in (1, 2)
    )
    lines = [(name, one[name], two[name], f"{one[name] / two[name] / 2:.0%}") for name in one]
    print_table(("Seconds", "1 rank", "2 ranks", "Efficiency"), lines)


def rank():
    import json

    from mpi4py import MPI

    from alswr.data.building import build_matrix
    from alswr.datasets.labeled_rows import LabeledRows
    from alswr.io.options import ReadOptions
    from alswr.io.ratings import read_ratings
    from alswr.neighbors.options import SimilarOptions
    from alswr.neighbors.table import neighbors_of
    from alswr.parallel.group import Group

    group, rows = Group(MPI.COMM_WORLD, 1), scipy.sparse.load_npz(SCRATCH / "skewed.npz")
    matrix = build_matrix(group, read_ratings(group, rows, ReadOptions()), "last")
    table, options = LabeledRows(matrix.users, matrix.by_user), SimilarOptions(top=50)
    jobs = {
        "from the partitioned matrix": lambda: neighbors_of(table, options),
        "all of `alswr.similar`": lambda: alswr.similar(
            rows, of="users", top=50, comm=group.comm, threads=1
        ),
    }
    seconds = {name: max(group.gather_all(best_seconds(job, 2))) for name, job in jobs.items()}
    if group.is_root:
        print(json.dumps(seconds))


def million():
    path = ratings_file(users=1_000_000, items=1_000_000, ending="parquet")
    similar = partial(run_alswr, "similar", "-o", SCRATCH / "million.parquet")
    jobs = {n: partial(similar, ranks=n) for n in (1, 2)}
    runs = side_by_side(jobs, path, warm_up=[small_ratings()])
    lines = [(n, run.seconds, run.peak_bytes / 1e9) for n, run in runs.items()]
    print_table(("Ranks", "Seconds", "Peak GB a rank"), lines)


if __name__ == "__main__":
    run_parts(items, reuters, documents, commands, ranks, million)
