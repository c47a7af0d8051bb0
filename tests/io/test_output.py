import csv
import gzip
import resource
import sys

import polars as pl
import pytest

from alswr.errors import InputError
from alswr.io import encoders
from alswr.io.files import check_writable, replacing
from alswr.io.options import WriteOptions
from alswr.io.output import open_output
from alswr.io.places import shown
from tests.support.reading import ALONE, rows_of, save

FRAME = pl.DataFrame(
    {"user": ["007", 'a,"b"\nc', "t\tab"], "item": [1, 2, 3], "score": [0.5, 1, 2]}
)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("o.csv", pl.read_csv),
        ("o.TSV", lambda path: pl.read_csv(path, separator="\t")),
        ("o.csv.gz", lambda path: pl.read_csv(gzip.decompress(path.read_bytes()))),
        ("o.jsonl", pl.read_ndjson),
        ("o.parquet", pl.read_parquet),
        ("o", lambda path: pl.read_csv(path / "part-00000.csv")),
        ("o.parquet/", lambda path: pl.read_parquet(path / "part-00000.parquet")),
    ],
)
def test_the_ending_picks_the_format(tmp_path, monkeypatch, name, read):
    monkeypatch.setattr(encoders, "_HELD_BYTES", 1)
    for _ in range(2):
        save(f"{tmp_path}/{name}", FRAME[:0], FRAME[:1], FRAME[1:])
    assert read(tmp_path / name).equals(FRAME)
    assert rows_of(tmp_path / name) == [(user, str(item), s) for user, item, s in FRAME.rows()]
    assert len(list(tmp_path.iterdir())) == 1


def test_an_empty_table_has_its_header(tmp_path):
    save(tmp_path / "o.csv", FRAME[:0])
    assert (tmp_path / "o.csv").read_text() == "user,item,score\n"


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "folder"])
def test_a_failed_run_leaves_the_old_output(tmp_path, name):
    def frames():
        yield FRAME[:1]
        raise InputError("stopped")

    save(tmp_path / name, FRAME)
    before = {path: path.is_dir() or path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(InputError, match="stopped"):
        open_output(ALONE, tmp_path / name, WriteOptions()).write(frames())
    assert {path: path.is_dir() or path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl", "o.parquet"])
def test_a_full_disk_is_one_message(tmp_path, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(InputError, match=f"cannot write .*{name}: .*too large"):
            save(tmp_path / name, FRAME)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_outputs_are_checked_before_the_work(write, tmp_path):
    source = write("in/part-0.csv", "u,a\n")
    write("notes/mine.txt", "")
    (tmp_path / "link.csv").symlink_to(source)
    for out, inputs, message in [
        ("in/part-0.csv", [None, FRAME, source], "would overwrite the input"),
        ("link.csv", [source], "would overwrite the input"),
        ("in/part-0.csv", [tmp_path / "in"], "would overwrite the input"),
        ("in", [f"{tmp_path}/i*/*.csv"], "would overwrite the input"),
        ("notes", [], "holds mine.txt"),
        ("absent/o.csv", [], "absent/o.csv: no such file or folder"),
        ("absent/o/", [], "absent/o: no such file or folder"),
        ("o.xlsx", [], "out_format="),
    ]:
        with pytest.raises(InputError, match=message):
            open_output(ALONE, tmp_path / out, WriteOptions(), inputs)
    with pytest.raises(InputError, match="it is a folder"):
        check_writable(tmp_path)


def test_replacing_keeps_links_and_permissions(write, tmp_path):
    (target := write("model", "old")).chmod(0o600)
    (link := tmp_path / "latest").symlink_to(target)
    with replacing(link) as temporary:
        temporary.write_text("new")
        assert temporary.stat().st_mode & 0o777 == 0o600
    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert target.stat().st_mode & 0o777 == 0o600


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-2+cmd|x", "'=1", "-5", "+7", "@ann", "'tis"]
    save(path := tmp_path / "o.csv", pl.DataFrame({"user": ids, "item": ids}))
    written = [row[0] for row in csv.reader(path.read_text().splitlines()[1:])]
    assert written == [f"'{id}" for id in ids[:4]] + ids[4:]
    assert rows_of(path) == [(id, id) for id in ids]


def test_standard_output(capsys, monkeypatch):
    frame = pl.DataFrame({"title": ["[bold]x\x1b[2J"], "genres": [["a", "b"]]})
    save(None, frame)
    assert capsys.readouterr().out == "title,genres\n[bold]x\x1b[2J,a|b\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    save(None, *[frame] * 203)
    table = capsys.readouterr().out
    assert table.count("[bold]x [2J") == 200
    assert " more rows" in table


def test_passwords_are_never_shown():
    assert shown("mysql://ann:p@ss/w:rd@db:3306/shop") == "mysql://ann:***@db:3306/shop"
    assert shown("mysql://ann:12/34@db/shop") == "mysql://ann:***@db/shop"
    assert shown("postgresql://db/shop?password=x&a=b") == "postgresql://db/shop?password=***&a=b"
    assert shown("hdfs://name:8020/a@b") == "hdfs://name:8020/a@b"
