"""The main job as a user runs it."""

import json
import sqlite3
from contextlib import closing

import h5py
import pytest

import alswr
from alswr.cli.main import main
from tests.support import real_data, run_alswr, run_python


def test_from_ratings_to_titles_on_two_ranks(tmp_path):
    ratings, movies = (real_data(f"ml-latest-small/{name}.csv") for name in ("ratings", "movies"))
    model = tmp_path / "m.h5"
    facts = json.loads(run_alswr("train", ratings, "-o", model, "--json", ranks=2).stdout)
    assert (facts["users"], facts["ratings"], facts["ranks"]) == (671, 100_004, 2)
    assert len(facts["loss"]) == len(facts["iteration_seconds"]) > 2
    header, *rows = run_alswr(
        "recommend", model, "--user", 1, "--items", movies
    ).stdout.splitlines()
    assert header == "user,rank,item,score,source,title,genres"
    assert len(rows) == 10 and all("(19" in row or "(20" in row for row in rows)


def test_a_bad_line_ends_every_rank_and_spares_the_old_model(tmp_path):
    (tmp_path / "r.csv").write_text("".join(f"u{n},a,1\n" for n in range(999)) + "u9,a,oops\n")
    alswr.cooccur([("ann", "tea")], output=tmp_path / "m.h5")
    old = (tmp_path / "m.h5").read_bytes()
    done = run_alswr("train", "r.csv", "-o", "m.h5", "-q", ranks=4, status=2, cwd=tmp_path)
    (message,) = done.stderr.splitlines()
    assert "r.csv" in message and "line 1000" in message.replace("1,000", "1000")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.h5", "r.csv"]
    assert (tmp_path / "m.h5").read_bytes() == old


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train absent.csv -o no/folder/m.h5", "cannot write no/folder/m.h5"),
        ("train r.csv -o r.csv", "would overwrite"),
        ("train r.csv -o m.h5 --factors 1025", "--factors must be a whole number from 1 to 1,024"),
        ("train r.csv -o m.h5 --factor 3", "--factor"),
        ("recommend r.csv", "r.csv is not an alswr model"),
        ("info future.h5", "format version 99"),
    ],
)
def test_bad_usage_gets_one_message(tmp_path, words, cause):
    (tmp_path / "r.csv").write_text("1,2\n")
    with h5py.File(tmp_path / "future.h5", "w") as file:
        file.attrs["format_version"] = 99
    (message,) = run_alswr(*words.split(), status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in message


def test_help_loads_nothing_heavy():
    script = "import sys; from alswr.cli.main import main; main(['--help']); print(*sys.modules)"
    shown = run_python("-c", script).stdout
    assert "recommend" in shown
    assert not {"numpy", "polars", "numba", "mpi4py"} & set(shown.splitlines()[-1].split())


@pytest.mark.parametrize("command", ["train", "cooccur"])
def test_results_never_replace_the_table_that_was_trained_on(tmp_path, capsys, command):
    url, model = f"sqlite:///{tmp_path}/shop.db", str(tmp_path / "m.h5")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE log (who, what); INSERT INTO log VALUES (1, 2), (2, 3)"
        )
        query = "SELECT who, what FROM log WHERE 'hunter2' != ''"
        assert main([command, url, "--query", query, "-o", model]) == 0
        for use in ("recommend", "similar", "export"):
            assert main([use, model, "-o", url, "--out-table", "log", "--replace"]) == 2
            assert "would overwrite the input" in capsys.readouterr().err
        assert database.execute("SELECT * FROM log").fetchall() == [(1, 2), (2, 3)]
    assert b"hunter2" not in (tmp_path / "m.h5").read_bytes()
