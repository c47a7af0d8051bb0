"""Matrices, baskets, and lines that stray quotes would join."""

import logging

import pandas as pd
import pytest

from alswr.errors import InputError
from alswr.io.tables import read_items
from alswr.io.text import blocks
from tests.support.reading import ALONE, rows_of

NUMBERED = [("1", "1", 5), ("1", "3", 3.5), ("2", "2", 4)]
NAMED = [("ann", "tea", 5), ("ann", "jam", 3.5), ("bob", "rye", 4)]


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("5,,3.5\n,4,\n", {}, NUMBERED),
        ("5 NA 3.5\nNA 4 NA\n", {}, NUMBERED),
        ("5;?;3,5\n?;4;?\n", {"missing": "?"}, NUMBERED),
        ("2,5,99,3.5\n1,99.00,4,99\n", {"missing": 99}, NUMBERED),
        ("5\t0\t3.5\n0\t4\t0\n", {"missing": "0"}, NUMBERED),
        ("1,5,,3.5\n2,,4,\n", {"first_column": "ids"}, NUMBERED),
        ("userId,1,2,3\n1,5,,3.5\n2,,4,\n", {}, NUMBERED),
        (",1,2,3\n1,5,,3.5\n2,,4,\n", {}, NUMBERED),
        ("1,2,3\n5,,3.5\n,4,\n", {"header": True}, NUMBERED),
        ("\ufeffname,tea,rye,jam\r\nann,5,,3.5\r\n\r\nbob,,4,\r\n", {}, NAMED),
        ('"tea" "rye" "jam"\n"ann" 5 NA 3.5\n"bob" NA 4 NA\n', {}, NAMED),
        ("Scores,,,\n\nname,tea,rye,jam\nann,5,,3.5\nbob,,4,\n", {}, NAMED),
        ("sep=;\nname;tea;rye;jam\nann;5;;3,5\nbob;;4;\n", {}, NAMED),
        ("tea,rye\n5,\n,\n,4\n", {}, [("1", "tea", 5), ("3", "rye", 4)]),
        ("ann,5,\nbob,,4\n", {}, [("ann", "1", 5), ("bob", "2", 4)]),
    ],
)
def test_matrices(write, text, options, rows):
    assert rows_of(write("m", text), format="matrix", **options) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,-7.8,8.7,99,4.1,2.2,-1.5\n" * 3, "missing=99"),
        ("user,a,b\nu,1,2\nTotal,1,2\n", "seems to hold totals"),
        ("92\n", "fewer than two columns"),
        ("5,0,3\n0,4,0\n", "missing=0"),
        ("1,5,,3.5\n2,,4,\n", "first_column="),
        ("10,20,30\n5,,3.5\n,4,\n", "header=True or header=False"),
        ("user,a,b\nu,1,2\nv,3,oops\n", "line 3: the value 'oops'"),
    ],
)
def test_what_is_open_in_a_matrix_stops_the_run(write, text, message):
    with pytest.raises(InputError, match=message):
        rows_of(write("m", text), format="matrix")


@pytest.mark.mpi
def test_a_pivot_table_reads_as_its_ratings(group, write, folder, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50)
    rows = [(u, i, 1 + u * i % 5) for u in range(1, 31) for i in range(1, 7) if (u + i) % 3]
    wide = pd.DataFrame(rows, columns=["u", "i", "r"]).pivot(index="u", columns="i", values="r")
    expected = [(str(u), str(i), r) for u, i, r in rows]
    for labels in ({}, {"header": False}, {"header": False, "index": False}):
        assert rows_of(write("m", wide.to_csv(**labels)), group, format="matrix") == expected
    write("parts/0", wide[:20].to_csv())
    write("parts/1", wide[20:25].to_csv(header=False))
    write("parts/2", wide.iloc[25:, ::-1].to_csv())
    assert sorted(rows_of(folder / "parts", group, format="matrix")) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("tea,rye bread,jam\nmilk\n", {}),
        ("tea;rye bread;jam\r\nmilk;;\r\n", {}),
        ('tea "rye bread" jam\nmilk\n', {}),
        ("tea, rye bread, jam\nmilk\n", {"sep": ", "}),
        ("tea\trye bread\tjam\nmilk", {}),
    ],
)
def test_baskets(write, text, options):
    rows = [("1", "tea"), ("1", "rye bread"), ("1", "jam"), ("2", "milk")]
    assert rows_of(write("b", text), format="basket", **options) == rows


def test_excels_separator_line_is_no_basket(write):
    rows = rows_of(write("b", "sep=;\r\nrye, dark, cut;jam\r\n"), format="basket")
    assert rows == [("2", "rye, dark, cut"), ("2", "jam")]


@pytest.mark.parametrize(
    ("title", "baskets"),
    [("Sales,\n,\n", "a,b\nc,\n"), ("Sales\nMay\n\n", "a,b\nc\nc\n"), ("Sales\n", "1,2\n3\n3\n")],
)
def test_what_may_be_a_title_above_baskets_stops(write, title, baskets):
    path = write("b", title + baskets)
    with pytest.raises(InputError, match=r"line 1: 'Sales.*header=True"):
        rows_of(path, format="basket")
    items = [item for _, item in rows_of(path, format="basket", header=True)]
    assert items == baskets.replace(",", " ").split()
    assert rows_of(path, format="basket", header=False)[0] == ("1", "Sales")


def test_adjacency_lists(write):
    text = "#graph.py -x\n# GMT Mon, 1 Jan\n# \n0 1 2 3\n6 7\n8\n"
    pairs = [("0", "1"), ("0", "2"), ("0", "3"), ("6", "7")]
    assert rows_of(write("a", text), format="adjacency") == pairs


@pytest.mark.parametrize(
    "text",
    [
        "tea,rye bread,jam\nmilk\n",
        "0 1 2 3\n6 7\n",
        "1 2 3\n4 5 6 7\n1 2 3 4 5\n",
        "tea,egg,jam\nmilk,,\ntea,egg,\n",
        "1,2\n" * 2000 + "1,2,3\n",
    ],
    ids=range(5),
)
def test_ragged_lines_name_the_format(write, text):
    with pytest.raises(InputError, match='format="basket"'):
        rows_of(write("b", text))


def with_stray_quotes(separator, before, between, user="{}"):
    items = ["x"] * before + ['"Weird Al', *["y"] * between, 'Single 12"', "z"]
    rows = [(user.format(n), item) for n, item in enumerate(items)]
    return "".join(separator.join(row) + "\n" for row in [("user", "item"), *rows]), rows


@pytest.mark.parametrize("between", [0, 500])
def test_stray_quotes_at_the_top_of_a_tsv_are_text(write, between, caplog):
    text, rows = with_stray_quotes("\t", 2, between)
    with caplog.at_level(logging.INFO, "alswr"):
        assert rows_of(write("r", text)) == rows
    assert "stray quotes kept as text" in caplog.text


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("separator", "before", "user"), [("\t", 20_000, "{}"), (",", 2, "{}"), (",", 2, "u{}")]
)
def test_other_stray_quotes_stop_the_run(group, write, separator, before, user):
    text, rows = with_stray_quotes(separator, before, 500, user)
    path = write("r", text)
    with pytest.raises(InputError, match=f"line {before + 2}: .* on line {before + 503}"):
        rows_of(path, group)
    assert rows_of(path, group, quotes=False) == rows
    assert len(rows_of(path, group, quotes=True)) == before + 2


def test_prose_may_span_lines(write):
    text = 'item,title\na,"One, two\nthree, four\nfive, six"\nb,Seven\n'
    assert read_items(ALONE, write("i", text))["item"].to_list() == ["a", "b"]
