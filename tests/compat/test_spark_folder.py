import io

import numpy as np
import polars as pl
import pytest

from alswr.compat.spark import is_spark_model, read_spark_sides
from alswr.errors import InputError

pytestmark = pytest.mark.mpi

SCHEMA = {"id": pl.Int32, "features": pl.List(pl.Float32)}


def save(write, table, *parts):
    """Like Spark's: parts by id modulo their number, of which some may be empty."""
    for number, rows in enumerate(parts):
        buffer = io.BytesIO()
        pl.DataFrame(rows, SCHEMA, orient="row").write_parquet(buffer)
        write(f"spark/{table}/part-{number:05}.snappy.parquet", buffer.getvalue())
    write(f"spark/{table}/_SUCCESS", "")


def test_vectors_come_in_the_order_of_their_ids(group, write, folder):
    save(write, "userFactors", [], [(10, [1, 2]), (-4, [3, 4])], [(3, [5, 6]), (7, [7, 8])])
    save(write, "itemFactors", [(5, [9, 10])])
    assert is_spark_model(folder / "spark") and not is_spark_model(folder)
    users, items = read_spark_sides(group, folder / "spark")
    assert users.ids.gathered().to_list() == [-4, 3, 7, 10]
    whole = users.factors.gathered(group)
    assert whole.unpadded.tolist() == [[3, 4], [5, 6], [7, 8], [1, 2]] and not whole.bias.any()
    assert items.factors.gathered(group).unpadded.tolist() == [[9, 10]]


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ([(1, [1, 2]), (1, [3, 4])], "more than one vector"),
        ([(1, [1, 2]), (2, [3])], "same length"),
        ([(1, [1, 2]), (2, None)], "same length"),
        ([(1, [1, 2, 3])], "differ in length"),
        ([(1, [1, 2]), (2, [3.0, np.nan])], "not finite"),
    ],
)
def test_a_damaged_folder_is_refused(group, write, folder, users, message):
    save(write, "userFactors", users)
    save(write, "itemFactors", [(5, [9, 10])])
    with pytest.raises(InputError, match=message):
        read_spark_sides(group, folder / "spark")


def test_a_folder_that_cannot_be_reached_is_not_called_an_output(group):
    with pytest.raises(InputError, match="cannot read nosuch://"):
        is_spark_model("nosuch://models/spark")
