"""From a file to the partitioned matrix, and from recommendations to a file.

python -m bench.io.reading [peers | formats | writing | databases]...
"""

import gzip
import os
import shutil
from functools import partial

import numpy as np
import polars as pl
import scipy.sparse

from alswr.data.building import build_matrix
from alswr.io.options import ReadOptions, WriteOptions
from alswr.io.output import open_output
from alswr.io.ratings import read_ratings
from alswr.parallel.group import Group
from bench.common import (
    SCRATCH,
    best_seconds,
    print_table,
    ratings_file,
    run_alswr,
    run_parts,
    service,
    side_by_side,
    small_ratings,
)

FORMATS = [
    "tsv",
    "spaces",
    "colons",
    "quoted",
    "gzip",
    "zstd",
    "parts",
    "parquet",
    "jsonl",
    "mtx",
    "npz",
    "netflix",
    "yahoo",
    "adjacency",
]


def variant(csv, kind):
    """The same ratings in another format, made once."""
    path = csv.with_suffix(f".{kind}")
    if not path.exists():
        _convert(csv, pl.read_csv(csv), kind, draft := csv.with_suffix(f".draft.{kind}"))
        draft.rename(path)
    return path


def _convert(csv, frame, kind, path):
    def lines(table, text, top=""):
        with path.open("wb") as file:
            file.write(top.encode())
            table.select(text).write_csv(file, include_header=False, quote_style="never")

    def grouped(key, heading, row):
        text = pl.when(pl.col(key).is_first_distinct()).then(heading + row).otherwise(row)
        lines(frame.sort(key), text)

    user, item, rating = (pl.col(name).cast(pl.String) for name in frame.columns)
    if kind == "text":
        frame.with_columns(user="user-" + user, item="item-" + item).write_csv(path)
    elif kind in ("tsv", "spaces"):
        frame.write_csv(path, separator="\t" if kind == "tsv" else " ")
    elif kind == "colons":
        lines(frame, user + "::" + item + "::" + rating)
    elif kind == "quoted":
        frame.write_csv(path, quote_style="always")
    elif kind == "gzip":
        with csv.open("rb") as plain, gzip.open(path, "wb", 4) as packed:
            shutil.copyfileobj(plain, packed)
    elif kind == "zstd":
        frame.write_csv(path, compression="zstd", check_extension=False)
    elif kind == "parts":
        path.mkdir(exist_ok=True)
        for number, part in enumerate(frame.iter_slices(frame.height // 200 + 1)):
            part.write_csv(path / f"part-{number:05}")
    elif kind in ("parquet", "jsonl"):
        (frame.write_parquet if kind == "parquet" else frame.write_ndjson)(path)
    elif kind == "mtx":
        size = f"{frame['user'].max()} {frame['item'].max()} {frame.height}\n"
        banner = "%%MatrixMarket matrix coordinate real general\n"
        lines(frame, user + " " + item + " " + rating, banner + size)
    elif kind == "npz":
        cells = frame["user"].to_numpy(), frame["item"].to_numpy()
        scipy.sparse.save_npz(path, scipy.sparse.csr_array((frame["rating"].to_numpy(), cells)))
    elif kind == "netflix":
        grouped("item", item + ":\n", user + "," + rating)
    elif kind == "yahoo":
        count = pl.len().over("user").cast(pl.String)
        grouped("user", user + "|" + count + "\n", item + "\t" + rating)
    else:
        lines(frame.group_by("user").agg(item.str.join(" ")), user + " " + pl.col("item"))


def to_matrix(group, path, **options):
    matrix = build_matrix(group, read_ratings(group, path, ReadOptions(**options)), "last")
    return matrix.by_user, matrix.by_item()


def read_only(group, path, **options):
    return sum(batch.rows.height for batch in read_ratings(group, path, ReadOptions(**options)))


def peer(path, numbering):
    frame = pl.read_csv(path)
    cells = numbering(frame["user"]), numbering(frame["item"])
    by_user = scipy.sparse.csr_array((frame["rating"].cast(pl.Float32).to_numpy(), cells))
    return by_user, by_user.tocsc()


def by_unique(ids):
    """Text as fixed-width bytes, which np.unique sorts far faster than Python objects."""
    values = ids.to_numpy() if ids.dtype.is_integer() else ids.to_numpy().astype("S")
    return np.unique(values, return_inverse=True)[1].astype(np.int32)


def by_categories(ids):
    """The fastest way that Polars offers. Its numbers are not in the ids' order."""
    return ids.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy().view(np.int32)


def in_format(kind, jobs):
    """Each job's seconds on the ratings in that format."""
    whole, small = (variant(csv, kind) for csv in (ratings_file(), small_ratings()))
    return [run.seconds for run in side_by_side(jobs, whole, warm_up=[small], runs=2).values()]


def against_peers(group):
    for name, kind, numbering in [
        ("integer ids, np.unique", "csv", by_unique),
        ("text ids, np.unique", "text", by_unique),
        ("text ids, Polars' Categorical", "text", by_categories),
    ]:
        jobs = {
            "call": partial(to_matrix, group),
            "command": partial(run_alswr, "info"),
            "peer": partial(peer, numbering=numbering),
        }
        ours, command, theirs = in_format(kind, jobs)
        yield name, ours, command, theirs, theirs / ours


def format_rows(group):
    plain = None
    for kind in ["csv", *FORMATS]:
        options = {"format": kind} if kind == "adjacency" else {}
        jobs = {job: partial(job, group, **options) for job in (read_only, to_matrix)}
        reading, whole = in_format(kind, jobs)
        plain = plain or whole
        yield kind, reading, whole, whole / plain


def writing_rows(group, rows=10_000_000):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "user": np.arange(rows) // 10,
            "rank": np.arange(rows) % 10 + 1,
            "item": random.integers(1, 100_000, rows),
            "score": random.random(rows, np.float32),
        }
    ).with_columns(source=pl.Series(["model"] * rows))
    for ending, write in [
        ("csv", frame.write_csv),
        ("parquet", frame.write_parquet),
        ("jsonl", frame.write_ndjson),
    ]:
        path = SCRATCH / f"recommendations.{ending}"
        output = open_output(group, path, WriteOptions())
        ours = _fresh_seconds(path, lambda out=output: out.write(frame.iter_slices(500_000)))
        theirs = _fresh_seconds(path, lambda write=write, path=path: write(path))
        yield ending, ours, theirs, ours / theirs


def _fresh_seconds(path, write):
    """The best of three runs, none of which has an old file to remove."""
    times = []
    for _ in range(3):
        times.append(best_seconds(write, 1))
        path.unlink()
    return min(times)


def database_row(group, name):
    """A million rows into a new table, and out again."""
    frame, table = pl.read_csv(ratings_file(), n_rows=1_000_000), "alswr_bench"
    with service(name.lower()):
        url = os.environ[f"ALSWR_TEST_{name.upper()}"]
        output = open_output(group, url, WriteOptions(out_table=table))
        return (
            name,
            best_seconds(lambda: output.write([frame]), 1),
            best_seconds(lambda: read_only(group, url, table=table), 1),
            best_seconds(lambda: read_only(group, url, query=f"SELECT * FROM {table}"), 1),
        )


def peers():
    header = ["Ids, and the peer's numbering", "alswr", "`alswr info`", "Peer", "Ratio"]
    print_table(header, against_peers(Group()))


def formats():
    header = ["Format", "Reading alone", "To the matrix", "Against CSV"]
    print_table(header, format_rows(Group()))


def writing():
    print_table(["Format", "alswr", "Polars", "alswr ÷ Polars"], writing_rows(Group()))


def databases():
    header = ["Server", "Writing", "Reading with `--table`", "Reading with `--query`"]
    print_table(header, (database_row(Group(), name) for name in ("MariaDB", "PostgreSQL")))


if __name__ == "__main__":
    run_parts(peers, formats, writing, databases)
