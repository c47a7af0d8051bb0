from datetime import UTC, date, datetime

import polars as pl
import pytest

import alswr
from alswr.errors import InputError
from alswr.parallel.frames import gather_frame
from alswr.ranking.options import RuleOptions
from alswr.ranking.ruling import RuleMasks

NOW = datetime(2026, 5, 1, 12, tzinfo=UTC)
DETAILS = pl.DataFrame(
    {
        "item": ["a", "b", "c", "d"],
        "genres": ["Action|Comedy", "Drama", "Comedy | Drama", None],
        "tags": [["x"], [], None, ["x", "a|b"]],
        "year": [1999.0, None, 2001.0, 1999.0],
        "location": ["52.52, 13.405", "48.8566,2.3522", None, "0,179.99"],
    }
)
AIRING = DETAILS.with_columns(
    available_from=pl.Series(["2026-05-01T13:00+02:00", "2026-05-02", None, ""]),
    available_until=pl.Series(["2026-05-01", None, "2026-05-01 11:59", None]),
)


def kept(details=DETAILS, say=print, **rules):
    items = details["item"].unique(maintain_order=True)
    ruling = RuleMasks(details, items).ruling(RuleOptions(**rules), NOW)
    for remark in ruling.remarks:
        say(remark)
    return "".join(items if ruling.allowed is None else items.filter(ruling.allowed))


@pytest.mark.parametrize(
    ("conditions", "right"),
    [
        (["genres=Comedy"], "ac"),
        (["genres=Com"], ""),
        (["Genres=Action", "genres=Drama"], "abc"),
        (["genres=Comedy", "year=1999"], "a"),
        (["genres!=Drama"], "ad"),
        (["tags=a|b"], "d"),
        ("tags!=x", "bc"),
    ],
)
def test_filters(conditions, right):
    assert kept(filter=conditions) == right


def test_availability():
    assert kept(AIRING) == "ad"
    assert kept(AIRING, at="any") == "abcd"
    assert kept(AIRING, at="2026-05-01T10:59Z") == "cd"
    assert kept(AIRING, at=NOW, until="2026-05-02") == "abd"
    assert kept(AIRING, at=date(2026, 5, 2)) == "bd"
    days = pl.Series([date(2026, 4, 30), date(2026, 5, 1), None, None])
    assert kept(DETAILS.with_columns(availableUntil=days)) == "bcd"


def test_distance():
    """Berlin is 877.5 km from Paris, and 0.02° of the equator is 2.22 km."""
    assert kept(near="52.52,13.405", within=877) == "a"
    assert kept(near=(52.52, 13.405), within=878) == "ab"
    assert kept(near="0,-179.99", within=2.3) == "d"
    columns = DETAILS.with_columns(lat=pl.Series([1.0, None, 9.0, float("nan")]), lon=None)
    columns = columns.with_columns(lon=pl.col("lat") * 2)
    assert kept(columns, near="9,18", within=0) == "c"
    commas = DETAILS.with_columns(lat=pl.lit("52,52"), lon=pl.lit("13,405"))
    assert kept(commas, near="52.52,13.405", within=0) == "abcd"


@pytest.mark.parametrize(
    ("details", "rules", "message"),
    [
        (DETAILS, {"filter": ["colour=red"]}, "no such column; the columns are item, genres"),
        (DETAILS, {"filter": ["genres"]}, "FIELD=VALUE"),
        (DETAILS, {"at": "2026-05-01"}, "need available_from"),
        (DETAILS, {"at": "tomorrow"}, "at= must be a time"),
        (DETAILS, {"at": "2026-05-02", "until": "2026-05-01"}, "is before"),
        (DETAILS, {"near": "1,2"}, "go together"),
        (DETAILS, {"near": "91,2", "within": 1}, "LAT,LON"),
        (DETAILS.drop("location"), {"near": "1,2", "within": 1}, "needs the columns"),
        (DETAILS.with_columns(location="genres"), {"near": "1,2", "within": 1}, "item a is at"),
        (DETAILS.with_columns(available_from="tags"), {}, "available_from holds List"),
        (DETAILS.with_columns(available_until=pl.struct("year")), {}, "until holds Struct"),
        (DETAILS.with_columns(lat="tags", lon="tags"), {"near": "1,2", "within": 1}, "lat holds"),
        (DETAILS.with_columns(available_from=pl.lit("01/02/2026")), {}, "is the day; write"),
        (DETAILS.with_columns(available_from="genres"), {}, "item a: .* is not a time; write"),
        (
            DETAILS.with_columns(available_until=pl.lit("46193")),
            {},
            "item a: 46193 is not a time; write",
        ),
    ],
)
def test_refusals(details, rules, message):
    with pytest.raises(InputError, match=message):
        kept(details, **rules)


@pytest.mark.mpi
@pytest.mark.parametrize("users", [["1.0"], [1], [1, "new"], ["1.0", "new"]])
def test_an_id_may_be_asked_for_as_its_file_spelt_it(users, write, comm, group):
    path = write("r.csv", "user,item\n1.0,5.0\n2.0,5.0\n2.0,6.0\n3.0,7.0\n")
    model = alswr.cooccur(path, comm=comm)
    for deny, best in ({}, 6), ({"1.0": ["6.0"]}, 7), ({1: [6]}, 7), (["6.0"], 7):
        found = gather_frame(group, model.recommend(users, top=1, deny=deny or None))
        assert found["item"][0] == best


def test_an_evaluation_denies_a_pair_in_any_spelling():
    model = alswr.cooccur({"user": [1, 2, 2, 3], "item": [5, 5, 6, 7]})
    test = {"user": ["1", "new"], "item": [6, 7]}
    assert alswr.evaluate(model, test=test, top=1, deny={"1.0": [6]})["hit_rate"] == 0


def test_an_id_may_be_asked_for_with_a_decimal_comma(write):
    model = alswr.cooccur(write("r.csv", "user;item\n1,0;5,0\n2,0;5,0\n2,0;6,0\n3,0;7,0\n"))
    assert model.recommend(["1,0"], top=1)["item"].to_list() == [6]
    assert model.recommend([1], top=1, deny=["6,0"])["item"].to_list() == [7]
