"""An option without effect is refused or logged, so that nobody believes that it had one."""

import logging
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.cli.main import main

ROWS = [(user, (user + step) % 6, 1 + step, 10**9 + step) for user in range(9) for step in range(3)]
RATINGS = pl.DataFrame(ROWS, ["user", "item", "rating", "time"], orient="row")
QUICK = "-o new.h5 --factors 2 --reg 1 --iterations 1"
GRAPH = "cluster graph.csv --method spectral --clusters 2"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text("ann,tea,buy\n")
    (tmp_path / "items.csv").write_text("sku,text\n0,green tea\n1,black tea\n2,rye bread\n")
    (tmp_path / "graph.csv").write_text("id,neighbor,score\na,b,1\nc,d,1\n")
    (tmp_path / "later.csv").write_text("user,item,rating\n0,5,2\n")
    RATINGS.write_csv("ratings.csv")
    RATINGS.write_ndjson("ratings.jsonl")
    RATINGS.write_parquet("ratings.parquet")
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE log (user, item); INSERT INTO log VALUES (1, 2)")
    np.save("v.npy", np.eye(3))
    alswr.cooccur(RATINGS, output="m.h5")


def unused(log):
    return [line for line in log.splitlines() if "Did not use" in line]


@pytest.mark.parametrize(
    "words",
    [
        "info r.csv --implicit",
        "info r.csv --action-col 2",
        "info m.h5 --sep ;",
        "index m.h5 --to d.jsonl --timeout 3",
        "index m.h5 --to d.jsonl --connections 3",
        "recommend m.h5 --json --out-format parquet",
        "recommend m.h5 --json --replace",
        "similar v.npy --id-col name",
        "similar m.h5 --id-col name",
        "similar items.csv --text-col text --vector-col vector",
        "svd v.npy -o s.h5 --vector-col vector",
        "svd v.npy -o s.h5 --iterations 2 --tolerance 0.1",
        "cluster v.npy --clusters 2 --method streaming --id-col name",
        "cluster v.npy --clusters 2 --iterations 2 --tolerance 0.1",
        f"{GRAPH} --neighbors 3",
        f"{GRAPH} --measure cosine",
        f"{GRAPH} --id-col id",
        f"{GRAPH} --min-df 2",
    ],
)
def test_the_last_option_is_refused(words, files, capsys):
    assert main(words.split()) == 2
    option = [word for word in words.split() if word.startswith("--")][-1]
    assert option in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    "words",
    [
        "info ratings.parquet --sep ;",
        "info ratings.parquet --encoding latin-1",
        "info ratings.parquet --decimal ,",
        "info ratings.jsonl --no-header",
        "info ratings.csv --time-col none --date-format %d/%m/%Y",
        "info ratings.csv --table log",
        "info sqlite:///shop.db --table log --format csv",
        "similar v.npy --sep ;",
        "similar items.csv --text-col text --since 2024-01-01",
        "recommend m.h5 --user-col 0",
        "recommend m.h5 --duplicates sum",
        "recommend m.h5 --items items.csv --sep ;",
        "recommend m.h5 --key-col items=sku",
        "recommend m.h5 -o top.csv --replace",
        "recommend m.h5 -o sqlite:///shop.db --out-table top --out-format tsv",
        "split ratings.csv --train a.csv --test b.csv --by last --seed 1",
        "split ratings.csv --train a.csv --test b.csv --by time --seed 1",
        "cooccur ratings.csv -o new.h5 --max-history 0 --seed 1",
        "cooccur ratings.csv -o new.h5 --max-history 5000 --seed 1",
        "svd v.npy -o s.h5 --oversample 3",
        "cluster v.npy --init v.npy --seed 1",
        f"train ratings.csv {QUICK} --implicit --no-bias",
        f"train ratings.csv {QUICK} --exchange routed",
    ],
)
def test_the_log_names_the_last_option(words, files, capsys):
    assert main(words.split()) == 0
    option = [word for word in words.split() if word.startswith("--")][-1]
    (line,) = unused(capsys.readouterr().err)
    assert line.replace(",", "").split()[3] == option


@pytest.mark.parametrize(
    "words",
    [
        "info ratings.csv --sep , --header --no-quotes --encoding latin-1 --format csv --decimal .",
        "info ratings.csv --user-col 0 --since 2001-01-01 --date-format %s --duplicates sum",
        "info sqlite:///shop.db --table log",
        "similar items.csv --text-col text --sep , --max-terms 3",
        "evaluate m.h5 ratings.csv --include-seen --sep ,",
        "recommend m.h5 --history ratings.csv --sep , --duplicates last",
        "recommend m.h5 --items items.csv --key-col items=sku --encoding latin-1",
        "recommend m.h5 -o top/ --replace --out-format tsv",
        "recommend m.h5 -o sqlite:///shop.db --out-table top --replace",
        "split ratings.csv --train a/ --test b.csv --by user --seed 1 --replace",
        "cluster v.npy --clusters 2 --seed 1",
        "cooccur ratings.csv -o new.h5 --max-history 1 --seed 1",
        "svd v.npy -o s.h5 --iterations 1 --oversample 3 --seed 1",
        f"train ratings.parquet {QUICK} --explicit --no-bias --validation later.csv --sep ,",
        "export m.h5",
        "generate --users 3 --items 3 --ratings 3",
    ],
)
def test_options_that_are_used_get_no_line(words, files, capsys):
    assert main(words.split()) == 0
    assert not unused(capsys.readouterr().err)


def test_what_passes_no_reader_may_still_be_used(files, caplog):
    caplog.set_level(logging.INFO, "alswr")
    model = alswr.load("m.h5", threads=1)
    model.recommend(history={"new": [1, 1]}, duplicates="last")
    for _ in range(2):  # the second call finds the table kept
        model.recommend(items="items.csv", encoding="latin-1", key_col="items=sku")
    assert not unused(caplog.text)
    alswr.recommend(model, threads=1)
    assert "Did not use threads" in caplog.text


@pytest.mark.mpi
def test_one_line_on_the_root_names_keywords(group, caplog):
    caplog.set_level(logging.INFO, "alswr")
    model = alswr.cooccur(RATINGS, sep=";", header=False, comm=group.comm)
    model.recommend(table="log")
    alswr.recommend(model, since="2024-01-01")
    lines = unused(caplog.text)
    assert len(lines) == 3 * group.is_root
    assert all("sep= and header=False, as this call has no" in line for line in lines[:1])
