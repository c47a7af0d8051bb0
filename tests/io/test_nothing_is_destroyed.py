"""An output replaces only its own kind, and never what a command or its model reads."""

import os
import subprocess
import sys

import h5py
import pandas as pd
import polars as pl
import pytest

import alswr
from alswr.cli.main import main
from tests.models.kinds import FITS, TEST, TRAIN

SMALL = {"factors": 2, "reg": 0.1, "iterations": 2}
CSV = TRAIN.write_csv()


@pytest.fixture
def model(comm):
    return FITS["als explicit"](TRAIN, comm)


@pytest.fixture
def refused(group, folder):
    """refused(message, function, ...) expects that error, and that no file changes."""

    def contents():
        group.barrier()
        found = {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}
        group.barrier()
        return found

    def check(message, function, *values, **keywords):
        before = contents()
        with pytest.raises(alswr.InputError, match=message) as caught:
            function(*values, **keywords)
        assert caught.value.file and contents() == before

    return check


@pytest.mark.mpi
def test_only_a_folder_that_alswr_wrote_is_replaced_unasked(model, folder, write, refused):
    out = write("theirs/part-00000.csv", CSV).parent
    for function, keywords in (alswr.recommend, {}), (alswr.export, {"format": "spark"}):
        refused("replace=True", function, model, output=out, **keywords)
        function(model, output=out, replace=True, **keywords)
        function(model, output=out, **keywords)
        write("theirs/part-00099.csv", CSV)
    write("theirs/notes.txt", "mine")
    refused("no part file", alswr.export, model, output=out, format="spark", replace=True)


def test_mahout_jobs_ask_too(write, capsys):
    data, out = write("in.csv", TRAIN.write_csv(include_header=False)), write("o/part-r-0", "x")
    job = ["mahout", "itemsimilarity", "-s", "SIMILARITY_COSINE", "-i", str(data)]
    job += ["-o", str(out.parent)]
    assert main(job) == 2 and "--replace" in capsys.readouterr().err and out.exists()
    assert not main([*job, "--replace"]) and not main(job)


def test_other_readers_skip_the_mark(model, folder):
    rows = alswr.recommend(model, output=f"{folder}/top.parquet/")["rows"][0]
    assert len(pl.read_parquet(folder / "top.parquet")) == rows
    assert len(pd.read_parquet(folder / "top.parquet")) == rows


@pytest.mark.mpi
def test_training_data_is_never_replaced(comm, folder, write, refused):
    data, today = folder / "private-name", write("today.csv", TEST.write_csv())
    alswr.split(TRAIN, train=data, test=folder / "test.csv", comm=comm)
    alswr.train(f"{data}/part-*", comm=comm, output=folder / "m.h5", **SMALL)
    alswr.fold_in(path := folder / "m.h5", today, comm=comm, output=path)
    assert b"private-name" not in path.read_bytes()
    for out in (data, data / "part-00000.csv", today):
        for function in (alswr.recommend, alswr.export, alswr.similar):
            refused("was trained on", function, path, output=out, replace=True, comm=comm)
        refused("was trained on", alswr.index, path, out, replace=True, comm=comm)
    refused("was trained on", alswr.export, path, format="spark", output=data, comm=comm)
    alswr.recommend(path, output=folder / "test.csv", comm=comm)


def test_each_kind_of_file_replaces_only_its_own(model, folder, write, refused):
    table, saved, other = write("movies.csv", "id,title\n"), write("m.csv", ""), folder / "x.h5"
    h5py.File(other, "w").close()
    model.save(saved)
    for path in (table, other):
        refused("not an alswr model", model.save, path)
        refused("not an alswr model", alswr.cooccur, TRAIN, output=path)
        refused("not an alswr checkpoint", alswr.train, TRAIN, checkpoint=path)
    refused("is a model", alswr.recommend, model, output=saved, replace=True)
    refused("is a model", alswr.split, TRAIN, train=saved, test=folder / "test.csv")
    for path in (table, saved):
        refused("not a web page", alswr.evaluate, model, TEST, report=path)


@pytest.mark.parametrize("launcher", [[], ["mpiexec", "-n", "2"]], ids=["alone", "launched"])
def test_the_file_behind_standard_input_is_an_input(launcher, folder, write):
    data = write("in.csv", CSV)
    command = [sys.executable, "-m", "alswr", "split", "-", "--train", data, "--test", "t.csv"]
    with data.open() as stream:
        ran = subprocess.run([*launcher, *command], stdin=stream, cwd=folder, capture_output=True)
    assert b"would overwrite the input" in ran.stderr and data.read_text() == CSV


@pytest.mark.parametrize("name", ["m.h5", "top.csv", "parts"])
def test_a_save_reaches_the_disk_before_and_after_its_rename(name, model, folder, monkeypatch):
    synced, fsync, target = set(), os.fsync, folder / name

    def noted(handle):
        synced.add((os.fstat(handle).st_ino, target.exists()))
        fsync(handle)

    monkeypatch.setattr(os, "fsync", noted)
    model.save(target) if name == "m.h5" else alswr.recommend(model, output=target)
    before = {(path.stat().st_ino, False) for path in (folder, target, *target.glob("part*"))}
    assert before | {(folder.stat().st_ino, True)} <= synced
