"""Details of every type, and the items that rules leave, worked out by hand. `e` has no row."""

import io

import polars as pl

import alswr

SHOP = pl.read_csv(
    io.StringIO("""\
item;title;price;euros;adult;sale;genre;tags;sizes;released;starts;code;\
available_from;available_until;location
a;Love, Actually;3.00;3,50 €;TRUE;1;Comedy;['x', 'y'];38,40,42;2024-01-31T23:30:00Z;9:30;007;\
2020-01-01;2020-01-31;0,0
b;Love;20;1.299,00 €;false;0;Drama, Romance;['y'];40;2024-02-01;20:15;7;2020-01-15;2020-03-15;
c;Up;19.99;20 €;False;;drama;[];;1999;;12345678901234567890;;;10,10
d;;call us;;;1;;;44,46;soon;20:00;12345678901234567891;;2019-01-01;
a;Love, Actually;-0.0;;;;Drama;;;;;;2020-03-01;;20,20
a;;;;;;Sci-Fi/Fantasy;;;;;;;;
"""),
    separator=";",
    infer_schema=False,
)
_FILTERS = {
    "price<=19.99": "ac",
    "price<19.99": "a",
    "price>19,99": "b",
    "price>=0 & price<=0": "a",
    "price>1 & price<2": "",
    "price>-1e3 & price>=20 & price>3": "b",
    "price=3": "a",
    "price=20.0 & price=call us": "bd",
    "price!=3.0 & price!=19.990": "bde",
    "euros<20": "a",
    "euros>=1299": "b",
    "euros!=3.5 & euros!=20 €": "bde",
    "adult!=True": "bcde",
    "adult!=1": "bcde",
    "adult=FALSE": "bc",
    "sale=true": "ad",
    "sale!=Yes": "bce",
    "genre=Drama": "ab",
    "genre=Drama, Romance": "b",
    "genre!=DRAMA": "de",
    "genre!=Romance": "acde",
    "genre!=fantasy": "bcde",
    "genre!=Comedy|Romance": "cde",
    "genre!=Comedy,Romance": "cde",
    "genre=Comedy & genre!=Drama": "",
    "title=Love": "b",
    "title!=love": "acde",
    "tags=x": "a",
    "tags!=y": "cde",
    "sizes!=40": "cde",
    "sizes>42": "d",
    "released<=2024-01-31": "ac",
    "released>2024-01-31": "b",
    "released<2024-02-01T00:30+01:00": "c",
    "released>=2024": "ab",
    "released=2024-01-31": "a",
    "released=2024-02-01T01:00+01:00": "b",
    "released!=2024-01": "bcde",
    "starts>=20:00": "bd",
    "starts!=09:30:00": "bcde",
    "code=007": "a",
    "code!=12345678901234567890": "abde",
    "item!=e & item!=A": "abcd",
    "item=e": "e",
}
CASES = [
    *(({"filter": rules.split(" & ")}, right) for rules, right in _FILTERS.items()),
    ({"at": "2020-01-31T23:59:59.999Z"}, "abce"),
    ({"at": "2020-02-01"}, "bce"),
    ({"at": "2020-02-01", "until": "2020-02-29"}, "bce"),
    ({"at": "2020-02-01", "until": "2020-03-01"}, "abce"),
    ({"at": "2019-06-01"}, "ce"),
    ({"at": None}, "ace"),
    ({"near": "20,20", "within": 1}, "a"),
    ({"near": "0,0", "within": 2000}, "ac"),
]


def shop_model():
    return alswr.cooccur(pl.DataFrame({"user": [1, 1, 2, 2, 3], "item": list("abcde")}))
