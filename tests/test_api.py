"""The public functions, as a notebook user meets them."""

import dataclasses
import importlib
import inspect
import typing

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.cli import commands
from alswr.settings import fields_for
from tests.models.kinds import FITS, TRAIN
from tests.support import ROOT, run_python

COMMANDS = [name for name in alswr.__all__ if name.islower() and name not in ("load", "register")]
SHOP = pl.DataFrame(
    {
        "user": ["ann", "bob", "bob", "bob", "cy", "cy", "di"],
        "item": ["milk", "milk", "jam", "tea", "milk", "jam", "rye"],
    }
)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_a_named_and_documented_parameter(name):
    function, command = (
        getattr(alswr, name),
        getattr(importlib.import_module(f"{commands.__name__}.{name}"), name),
    )
    parameters = inspect.signature(function).parameters
    flags = set()
    for own in inspect.signature(command).parameters.values():
        kind = (typing.get_args(own.annotation) or [None])[0]
        if dataclasses.is_dataclass(kind):
            flags |= {field.name for field in fields_for(name, kind)}
        elif own.kind is own.KEYWORD_ONLY:
            flags.add(own.name)
    assert flags - {"json", "quiet", "verbose"} <= parameters.keys()
    for own in parameters.values():
        assert own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY)
        assert own.annotation is not own.empty
        assert f"    {own.name}: \n" not in function.__doc__ + "\n"


def test_mypy_sees_the_parameters(tmp_path):
    pytest.importorskip("mypy")
    (program := tmp_path / "program.py").write_text(
        "import alswr\n"
        "model = alswr.train('r.csv', factors=8, value_col=None)\n"
        "model.recommend([1], 5, deny={1: [2]}).height\n"
        "alswr.train('r.csv', factors='8')\n"
        "model.recommend(topp=5)\n"
    )
    lines = run_python("-m", "mypy", program, status=1, cwd=ROOT).stdout.splitlines()
    errors = [line for line in lines if ": error: " in line]
    assert len(errors) == 2
    assert '"factors"' in errors[0] and '"topp"' in errors[1]


@pytest.mark.parametrize(
    "wrong",
    [
        {"implicit": "no"},
        {"factors": "8"},
        {"factors": True},
        {"factors": 0},
        {"solver": "lu"},
        {"sep": 1},
        {"checkpoint": 3},
        {"validation": 5},
        {"factor": 8},
        {"threads": 1.5},
    ],
)
def test_a_wrong_type_or_value_is_refused_by_name(wrong):
    with pytest.raises(alswr.InputError, match=next(iter(wrong))) as caught:
        alswr.train(SHOP, **wrong)
    assert caught.value.option in wrong


def test_factors_stand_beside_their_ids():
    model = FITS["als explicit"](TRAIN)
    assert repr(model).startswith("AlsModel(users=40, items=25, factors=6, implicit=False, reg=0.1")
    assert model.settings["iterations"] == 4
    scores = model.user_factors @ model.item_factors.T + model.item_biases + model.mean
    for row in model.recommend(top=2).iter_rows(named=True):
        user, item = model.user_ids == row["user"], model.item_ids == row["item"]
        assert scores[user, item] + model.user_biases[user] == pytest.approx(row["score"], abs=1e-5)
    with pytest.raises(ValueError, match="read-only"):
        model.item_factors[0] = 0


def test_one_users_history_and_each_users_denied_items():
    model = alswr.cooccur(SHOP, top=np.int64(5))
    named = model.recommend(history={"new": ["milk"]}, top=2)
    assert model.recommend(history=["milk"], top=2).rows() == [
        (None, *row[1:]) for row in named.rows()
    ]
    assert named["item"][0] == "jam"
    found = model.recommend(["ann", "di"], deny={"ann": ["jam"]}).filter(item="jam")
    assert found["user"].to_list() == ["di"]


def test_text_ids_of_documents_and_vectors_stay_text():
    table = pl.DataFrame({"id": ["10", "11"], "text": ["red hat", "red"], "v": [[1.0, 0], [1, 1]]})
    for found in (alswr.similar(table, text_col="text"), alswr.similar(table)):
        assert found["id", "neighbor"].rows() == [("10", "11"), ("11", "10")]


def test_the_documented_kind_is_the_tested_one():
    source = (ROOT / "tests/support/outside_kind.py").read_text()
    assert source[source.index("@alswr") :] in (ROOT / "docs/architecture.md").read_text()
