import csv
import io
import logging
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.io.tables import read_items, read_table
from alswr.io.text import blocks
from tests.support import real_data
from tests.support.reading import ALONE, rows_of

CLEAN = [("1", "10", 4.5), ("2", "20", 3.0), ("3", "10", 1.0)]
BODY = "1,10,4.5\n2,20,3\n3,10,1\n"
HEADED = "user,item,rating\n" + BODY


def milliseconds(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp() * 10**6)


@pytest.mark.parametrize(
    "text",
    [
        *(text.replace(",", sep) for sep in [*",\t;| \x01", "::", ", "] for text in (BODY, HEADED)),
        "  1   10\t4.5 \n2 20   3\n3\t10 1\n",
        BODY.rstrip(),
        "\ufeff" + BODY,
        "\ufeff" + HEADED.replace("\n", "\r\n"),
        HEADED.replace("\n", "\r"),
        "\n\n" + HEADED.replace("\n", "\n\n  \n,,\n"),
        "# made on Monday, by hand\n# twice\n" + BODY,
        "# user,item,rating\n" + BODY,
        "Ratings export\n\nMay, June, and July\n" + HEADED,
        "Ratings,,\n,,\n" + HEADED,
        "sep=;\nuser;item;rating\n1;10;4,5\n2;20;3\n3;10;1,0\n",
        "1;10;4,5\n2;20;3,0\n3;10;1,0\n",
        "1 10 4,5\n2 20 3,0\n3 10 1,0\n",
        '"user","item","rating"\n"1","10","4,5"\n"2", "20" ,"3"\n3,10,1\n',
        ",user,item,rating\n0,1,10,4.5\n1,2,20,3\n2,3,10,1\n",
        ",0,1,2\n0,1,10,4.5\n1,2,20,3\n2,3,10,1\n",
        "Score,Product,User ID\n4.5,10,1\n3,20,2\n1,10,3\n",
        "id,movie_id,title,USERID,rating\n7,10,a,1,4.5\n8,20,b,2,3\n9,10,a,3,1\n",
        "user_id:token\titem_id:token\trating:float\n" + BODY.replace(",", "\t"),
        "who,what,how much\n" + BODY,
        "1.0,10.0,4.5\n2.0,20.0,3\n3.0,10.0,1\n",
        HEADED.replace("\n", ",\n"),
        "user,item,rating\n" + BODY.replace("\n", ",\n"),
        HEADED.replace("2,20", "user,item,rating\n2,20"),
        'user,item,rating,note\n1,10,4.5,"a,\n""b"""\n2,20,3,12" single\n3,10,1,"Hi" there\n',
    ],
)
def test_variations_read_as_the_clean_file(write, text):
    assert rows_of(write("ratings.csv", text)) == CLEAN


@pytest.mark.parametrize(
    "first",
    ["u1,a", "NA,1", "NA,x", "#1,a", "guest,10,4", "alice,book,5", "x^,a", "PAR1,a", "{a},b"],
)
def test_a_first_row_of_data_is_kept(write, first):
    second = "2,20,3" if first.count(",") == 2 else "2,y" if first[:2] == "NA" else "u2,b"
    rows = rows_of(write("r", f"{first}\n{second}\n"))
    assert [row[:2] for row in rows] == [tuple(r.split(",")[:2]) for r in (first, second)]


@pytest.mark.parametrize(
    "odd",
    ["007", "+7", "-0", "-07", "NA", "null", "7.5", "1e3", "9223372036854775808", "0x7", "\u0667"],
)
@pytest.mark.parametrize("line", [0, 1500])
def test_ids_are_kept_as_typed(write, odd, line):
    ids = ["7"] * line + [odd, "9007199254740993", "-5", "0"]
    path = write("r", "".join(f"{id},{id},1\n" for id in ids))
    assert rows_of(path) == [(id, id, 1.0) for id in ids]


def test_plain_integers_take_the_fast_path(write):
    (batch,) = read_ratings(ALONE, write("r", ' 7 ,"-9223372036854775808"\n0,1\n'), ReadOptions())
    assert batch.rows.to_dict(as_series=False) == {"user": [7, 0], "item": [-(2**63), 1]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("user,item\n\n", "is empty"),
        (HEADED + "\n4,10,oops\n", "r.csv, line 6: the value 'oops' is not a number"),
        (HEADED + "4,10,NaN\n", "line 5: the value nan is not a finite"),
        (HEADED + "4,10,1e60\n", "line 5: the value .* is not a finite"),
        (HEADED + "4,10\n", "line 5: the value is missing"),
        ("1,10\n" + BODY, "line 1: the value is missing"),
        (HEADED + "4, ,1\n", "line 5: the item is missing"),
        (HEADED + "4,10,3,5\n", "line 5: there are more than the 3 fields"),
        (HEADED + "4,10,3,,5\n", "line 5: there are more than the 3 fields"),
        (HEADED + '"4\n4",10,1\n5,10,x\n', "line 7: the value 'x'"),
        (HEADED + '4,"10,1\n5,10,1\n', "line 5: a quote opens"),
        ("u;i;1,234\nv;i;2\n", "line 1: .*decimal="),
        ("alice,book\nbob,pen\n", "header=True or header=False"),
        ("guest,tv\n1,pen\n2,ink\n", "header=True or header=False"),
        ("u1,a,oops\nu2,b,4\n", "line 1: the value 'oops'"),
        ("u,a\nuser,item\nv,b\n", "titles or data"),
        ("# a, b\n" * 1000 + BODY, "pass the limit"),
        (HEADED + '4,10,2"\r5\n5,10,"1"\r2\n', "line 5: the value"),
        ("a|b,c\nd|e,f\n", "sep="),
        ("1\n2\n", "user_col="),
        ("user,movie_id,product_id\n1,2,3\n", "item_col="),
        ("".join(f"{n},5,6,1\n" for n in range(12)), "user_col=1"),
        ("user,item,date\n1,2,01/02/2024\n", "date_format='%d/%m/%Y' or '%m/%d/%Y'"),
        (
            "user,item,date\n1,2,2024-01-02\n1,3,2024-01-03\n1,4,soon\n",
            "line 4: 'soon' is not a time",
        ),
        ((HEADED + "4,café,1\n").encode("latin-1"), "line 5: .*encoding="),
        ((BODY * 9000 + "4,café,1\n").encode("latin-1"), "line 27001: .*encoding="),
        (HEADED.encode("utf-16"), "encoding="),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_bad_input_names_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        rows_of(write("r.csv", text))


def test_options_settle_what_is_ambiguous(write):
    assert rows_of(write("r", "alice,book\nbob,pen\n"), header=True) == [("bob", "pen")]
    assert len(rows_of(write("r", "user,item\nbob,pen\n"), header=False)) == 2
    assert rows_of(write("r", "a|b,c\n"), sep="|") == [("a", "b,c")]
    assert rows_of(write("r", "u;i;1,234\n"), decimal=".") == [("u", "i", 1234)]
    assert rows_of(write("r", "u;i;1.234,5\n"), decimal=",") == [("u", "i", 1234.5)]
    assert rows_of(write("r", "a,b,c\nx,y,z\n"), user_col="C", item_col=0) == [("z", "x")]
    assert rows_of(write("r", BODY), value_col="none") == [row[:2] for row in CLEAN]
    assert rows_of(write("r", "u,view,i\n"), action_col="1") == [("u", "i", "view")]
    for encoding in ("cp1252", "utf-16"):
        assert rows_of(write("r", "é,ü\r\n".encode(encoding)), encoding=encoding) == [("é", "ü")]


@pytest.mark.parametrize(
    "time",
    [
        "1706708700",
        "1706708700.0",
        "1706708700000",
        "1706708700000000000",
        "20240131134500",
        "2024-01-31 13:45",
        "2024-01-31T13:45:00.000Z",
        "2024-01-31T14:45:00+01:00",
        "2024-01-31 13:45:00 UTC",
        "2024/01/31 13:45:00",
        "31/01/2024 13:45",
        "1/31/24 1:45 PM",
        "31.01.2024 13:45",
        "31 Jan 2024 13:45",
    ],
)
def test_times(write, time):
    assert rows_of(write("r", f"u,i,1,{time}\n")) == [
        ("u", "i", 1, milliseconds(2024, 1, 31, 13, 45))
    ]


def test_since_keeps_recent_rows(write):
    path = write("r", "user,item,date\nu,a,01/02/2024\nu,b,02/02/2024\n")
    options = {"date_format": "%d/%m/%Y"}
    assert rows_of(path, since="2024-02-02", **options) == [("u", "b", milliseconds(2024, 2, 2))]
    with pytest.raises(InputError, match="no rows since 2025"):
        rows_of(path, since="2025-01-01", **options)
    with pytest.raises(InputError, match="since= needs times"):
        rows_of(write("r", BODY), since="2025-01-01")


def test_one_line_says_how_the_file_was_read(write, caplog):
    path = write("r", "Product;User ID;score\n1;2;3\n")
    with caplog.at_level(logging.INFO, "alswr"):
        rows_of(path)
    how = "(semicolon-separated, with a header): user = User ID, item = Product, value = score"
    assert caplog.messages == [f"Reading {path} {how}"]


@pytest.mark.parametrize("tail", ["x" * 3000, '4,"' + "line\n" * 600])
def test_a_record_past_the_limit_is_refused(write, monkeypatch, tail):
    monkeypatch.setattr(blocks, "LINE_LIMIT", 1024)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 512)
    with pytest.raises(InputError, match="line 301: the record is longer than the limit"):
        rows_of(write("r", BODY * 100 + tail))


CELL = st.text(st.sampled_from('ab1,;"\n é'), min_size=1, max_size=6).filter(str.strip)


@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.integers(1, 40),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, block):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("user", "item"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block)
        assert rows_of(path) == [(user.strip(), item.strip()) for user, item in rows]


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n1,"""Up"", again",A|B\n02, Heat ,C|D,\n',
        '1::"Up", again::A|B\n02::Heat::C|D\n',
        '1\t"Up", again\tA|B\n02\tHeat\tC|D\n',
        'Films\n,title,genres,Item ID\n0,"""Up"", again",A|B,1\n1,Heat,C|D, 02\n2,,A|B,1\n',
    ],
)
def test_items(write, text):
    items = read_items(ALONE, write("movies", text))
    assert items.columns == ["item", "title", "genres"]
    assert items.rows() == [("1", '"Up", again', "A|B"), ("02", "Heat", "C|D")]


def test_documents(write):
    rows = [("1", 'He said "no", twice'), ("2", '"Open quote'), ("3", "one, two")]
    path = write("d", "".join("\t".join(row) + "\n" for row in rows))
    assert read_table(ALONE, path, ReadOptions()).rows() == rows
    table = read_table(ALONE, write("d", "ref,story\na,b c\n"), ReadOptions(), ["story"])
    assert table.rows(named=True) == [{"ref": "a", "story": "b c"}]


def test_any_cell_can_name_a_column(write):
    table = read_table(ALONE, write("t", "user,*,^a$,user,item\n1,2,3,4,5\n"), ReadOptions())
    assert table.rows() == [("1", "2", "3", "4", "5")]


@pytest.mark.parametrize(
    ("name", "separator", "skip"),
    [("ml-latest-small/ratings.csv", ",", 1), ("movietweetings/ratings.dat", "::", 0)],
)
def test_real_files(name, separator, skip):
    lines = [line.split(separator) for line in real_data(name).read_text().splitlines()[skip:]]
    assert rows_of(real_data(name)) == [(u, i, float(r), int(t) * 10**6) for u, i, r, t in lines]


def test_microseconds_are_kept(write):
    path = write("r", "1,2,5,1700000000000001\n1,2,3,1700000000000000\n")
    assert [row[3] for row in rows_of(path)] == [1700000000000001, 1700000000000000]
