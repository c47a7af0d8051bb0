import polars as pl

from alswr.io.repeats import one_row_each


def test_the_rows_of_an_item_are_joined():
    columns = {
        "item": ["b", "a", "b", "c", "b"],
        "genre": ["Comedy", "Noir", "Drama", None, "Comedy"],
        "year": [None, 1950, 1999, None, 1999],
        "size": [38, 40, 42, None, None],
        "tags": [["x"], ["z"], ["y"], None, None],
    }
    assert one_row_each(pl.DataFrame(columns)).rows() == [
        ("b", "Comedy|Drama", 1999, "38|42", ["x", "y"]),
        ("a", "Noir", 1950, "40", ["z"]),
        ("c", None, None, None, None),
    ]
