import dataclasses
import importlib
import pickle
import typing
from pathlib import Path

import polars as pl
import pytest

import alswr
from alswr.errors import SWITCHES, ForeignFlagError, InputError
from tests.support.reading import rows_of


@pytest.mark.parametrize(
    ("written", "worded", "option"),
    [
        ("check --user-col and --item-col", "check user_col= and item_col=", "user_col"),
        ("--value-col none reads on", 'value_col="none" reads on', "value_col"),
        ("lists of --top 5; lower --top", "lists of top=5; lower top=", "top"),
        ("add --implicit, or --no-header", "add implicit=True, or header=False", "implicit"),
        ("--implicit must be a bool", "implicit= must be a bool", "implicit"),
        ("give one with -o", "give one with output=", "output"),
        ("--encoding x-9 is unknown", 'encoding="x-9" is unknown', "encoding"),
        ("the --init model is explicit", "the init= model is explicit", "init"),
        ("--sep cannot be ' --top '", "sep= cannot be ' --top '", "sep"),
        ("the model's --top isn't 5", "the model's top= isn't 5", "top"),
        ("use `srun --mpi=pmi2 --label`", None, None),
        ("cannot read a--top or --top.csv", None, None),
        ("--filterColumn needs --filter1", None, None),
    ],
)
def test_each_interface_has_its_wording(written, worded, option):
    error = InputError(written)
    assert (error.for_command_line(), str(error)) == (written, worded or written)
    assert error.option == option


def test_the_text_of_users_and_of_other_programs_stays():
    error = InputError("my --top file: --seed twice; see --sep", file="my --top file")
    assert str(error) == "my --top file: seed= twice; see sep="
    assert str(InputError("user --top; see --sep", verbatim=["--top"])) == "user --top; see sep="
    assert str(ForeignFlagError("the job needs --input")) == "the job needs --input"


def test_fields_survive_pickling():
    error = pickle.loads(pickle.dumps(InputError("see --sep", file="f", line=3, option="top")))
    assert (error.file, error.line, error.option) == ("f", 3, "top")
    assert (str(error), error.for_command_line()) == ("see sep=", "see --sep")


def test_every_switch_is_known():
    root = Path(alswr.__file__).parent
    for path in root.rglob("options.py"):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for kind in filter(dataclasses.is_dataclass, vars(importlib.import_module(name)).values()):
            hints = typing.get_type_hints(kind)
            assert {name for name in hints if hints[name] in (bool, bool | None)} <= SWITCHES


def fields_of(data, group, **options):
    with pytest.raises(InputError) as caught:
        rows_of(data, group, **options)
    return caught.value.file, caught.value.line, caught.value.option


@pytest.mark.mpi
def test_bad_input_is_located(group, write, folder):
    path = write("a --top b.csv", "user,item,rating\n1,2,3\n1,3,4\n2,2,\n")
    assert fields_of(path, group) == (str(path), 4, "value_col")
    assert fields_of(path, group, user_col="who") == (str(path), None, "user_col")
    assert fields_of(folder / "absent", group) == (str(folder / "absent"), None, None)
    assert fields_of(empty := write("empty.csv", ""), group) == (str(empty), None, None)
    frame = pl.DataFrame({"user": [1, 2], "item": [1, None]})
    assert fields_of(frame, group) == (None, 1, None)
    frame.write_parquet(own := folder / f"{group.rank}.parquet")
    group.barrier()
    assert fields_of(first := own.with_stem("0"), group) == (str(first), 2, None)
