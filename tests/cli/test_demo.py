"""The README's first command."""

import json
import re

import pytest

import alswr
from alswr.api import demo
from alswr.cli.main import main
from alswr.datasets.options import GenerateOptions
from tests.support import run_alswr

RIVALS = ["hybrid", "als", "cooccurrence", "popular", "recent"]


@pytest.fixture
def few_ratings(monkeypatch):
    monkeypatch.setattr(demo, "_SIZE", GenerateOptions(users=40, items=120, ratings=600))


def test_the_demo_beats_its_baselines_without_an_mpi_library():
    done = run_alswr("demo", "--json", env={"MPI4PY_LIBMPI": "/no/such/library"})
    figures = json.loads(done.stdout)
    assert figures["rmse"] < 0.9 * figures["baseline"]["rmse"]
    assert figures["ndcg"] > figures["baseline"]["ndcg"]
    assert figures["recommendations"][0]["item"].startswith("The ")
    assert [row["name"] for row in figures["results"]] == RIVALS
    assert figures["ndcg"] == max(row["ndcg"] for row in figures["results"])
    assert any(row["item"] == f"{row['because']} 2" for row in figures["recommendations"])


def test_the_demo_says_what_it_does_and_what_it_found(few_ratings, capsys):
    assert main(["demo"]) == 0
    printed, logged = capsys.readouterr()
    assert re.findall(r"^(\d)/3 ", logged, re.M) == ["1", "2", "3"]
    assert "Iteration" not in logged
    assert re.findall(r"^  ([a-z]+) +0\.\d+ ±", printed, re.M) == RIVALS
    assert len(re.findall(r"^  \d\. The .* because ", printed, re.M)) == 15
    assert "made up" in printed and max(map(len, printed.splitlines())) <= 80


@pytest.mark.mpi
def test_every_rank_gets_whole_tables_and_true_reasons(few_ratings, comm):
    model, figures, favourites, lists = alswr.demo(comm=comm)
    assert (model.kind, figures["users"], len(favourites), len(lists)) == ("hybrid", 40, 9, 15)
    last = lists.row(-1, named=True)
    shares = model.explain(last["user"], last["item"])
    if model.group.is_root:
        assert shares.select("item", "part").row(0) == (last["because"], last["part"])
