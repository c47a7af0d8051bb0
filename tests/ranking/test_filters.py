"""Typed filters, from a table in any form to the lists."""

import logging
import operator
import sqlite3
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from alswr import InputError
from tests.models.kinds import FITS, TRAIN
from tests.support.typed_details import CASES, SHOP, shop_model

TYPED = pl.DataFrame(
    {
        "item": list("abc"),
        "price": pl.Series([19.99, 3, float("nan")], dtype=pl.Float32),
        "cost": [Decimal("3.00"), Decimal("19.99"), None],
        "adult": [True, False, None],
        "day": [date(2024, 1, 31), date(2024, 2, 1), None],
        "moment": [datetime.fromisoformat(f"2024-01-31T{h}:00Z") for h in ("00", "12", "23")],
    }
)


@pytest.fixture(scope="module")
def model():
    return shop_model()


def listed(model, items, at="any", **rules):
    return "".join(sorted(model.recommend(user=99, items=items, at=at, **rules)["item"]))


def test_by_hand(model):
    assert [(rules, listed(model, SHOP, **rules)) for rules, _ in CASES] == CASES


@pytest.mark.parametrize("form", ["frame", "pandas", "csv", "parquet", "ndjson", "sql"])
def test_every_form_gives_the_same(model, form, tmp_path):
    items = TYPED.to_pandas() if form == "pandas" else TYPED
    if form == "sql":
        with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
            plain = TYPED.with_columns(pl.col("price", "cost").cast(pl.String).cast(pl.Float64))
            plain.to_pandas().to_sql("items", connection, index=False)
            items = pl.read_database("select * from items", connection)
    elif form not in ("frame", "pandas"):
        getattr(TYPED, f"write_{form}")(items := tmp_path / f"items.{form}")
    right = {"price<=19.99": "ab", "price>=19.99": "a", "price!=19.99": "bcde", "price=3.00": "b"}
    right |= {"cost=3": "a", "cost>3": "b", "adult!=True": "bcde", "adult=false": "b"}
    right |= {"day<=2024-01-31": "a", "moment!=2024-01-31": "de", "moment>2024-01-31T12:00": "c"}
    assert {rule: listed(model, items, filter=rule) for rule in right} == right


def test_lists_of_numbers_and_local_dates(model):
    columns = {
        "sizes": [[38, 40], [42]],
        "day": ["31.01.2024", "01.02.2024"],
        "fee": ["1 299,5", "7"],
    }
    items = pl.DataFrame({"item": ["a", "b"], **columns})
    for rule in ("sizes<40", "sizes=40.0", "day<2024-02", "day=31.01.2024", "fee>1299"):
        assert listed(model, items, filter=rule) == "a"


def test_what_matches_nothing_is_said(model, caplog):
    caplog.set_level(logging.INFO)
    assert listed(model, SHOP, filter=["genre!=Horor", "genre=Comedy", "price>50"]) == ""
    assert caplog.text.count("matches no item") == 2
    for words in ("genre!=Horor matches", "price>50 matches", "'call us'", "every list is empty"):
        assert words in caplog.text


@pytest.mark.parametrize(
    ("cells", "rule", "message"),
    [
        (["PG", "R"], "x<=PG", "needs numbers or times"),
        (["1", "2"], "x<cheap", "needs a number"),
        (["2024-01-01", "2024-01-02"], "x<5", "needs a time"),
        (["1,299", "20"], "x!=1299", "decimals or thousands"),
        (["01/02/2024", "03/04/2024"], "x>2024-03-01", "write dates as"),
    ],
)
def test_what_is_unclear_is_refused(model, cells, rule, message):
    with pytest.raises(InputError, match=message):
        listed(model, pl.DataFrame({"item": ["a", "b"], "x": cells}), filter=rule)


@pytest.mark.parametrize("kind", FITS)
def test_exactly_the_permitted_items_are_listed(kind):
    """For stored, unknown and fresh users, so that popular items fill lists too."""
    model, random = FITS[kind](TRAIN), np.random.default_rng(0)
    signs = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
    for _ in range(8):
        rows = [
            (int(item), int(random.integers(9)), random.choice(list("pqrstu"), 2).tolist())
            for item in random.integers(25, size=30)
        ]
        written = [
            (
                item,
                random.choice([f"{price}", f"{price}.0", f"{price},00"]),
                random.choice(["|", ", ", ";"]).join(random.choice([g, g.upper()]) for g in genres),
            )
            for item, price, genres in rows
        ]
        items = pl.DataFrame(written, ["item", "price", "genre"], orient="row")
        sign, limit = random.choice(list(signs)), random.integers(2, 7)
        deny = random.choice(25, 4).tolist()
        right = {item for item, price, _ in rows if signs[sign](price, limit)} - set(deny)
        right -= {item for item, _, genres in rows if "p" in genres}
        rules = {"items": items, "filter": [f"price{sign}{limit}", "genre!=p"], "deny": deny}
        for whom in ({"users": [3, 999]}, {"history": {"new": {3: 5.0}}}):
            lists = model.recommend(top=25, include_seen=True, **whom, **rules)
            assert set(lists["item"]) == right
        if kind != "bestsellers":
            assert set(model.similar(**rules)["neighbor"]) <= right
