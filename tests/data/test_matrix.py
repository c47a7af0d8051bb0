import numpy as np
import polars as pl
import pytest

from alswr.data.batch import Batch
from alswr.data.building import build_matrices, build_matrix
from alswr.data.cells import marked, with_cells
from alswr.data.conversions import to_scipy
from alswr.data.routing import fetch_rows
from alswr.errors import InputError
from alswr.parallel.frames import gather_frame

pytestmark = pytest.mark.mpi


def dealt(group, frame, size=97):
    """Batches in turn to each rank, as from a compressed file."""
    batches = [Batch(rows, (n,)) for n, rows in enumerate(frame.iter_slices(size))]
    return batches[group.rank :: group.size]


def random_rows(count=3000, users=60, items=700):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "user": rng.zipf(1.3, count) % users * 10**15 - 7,
            "item": rng.zipf(1.2, count) % items,
            "value": rng.integers(0, 9, count).astype("f4"),
            "time": rng.integers(0, 5, count),
        }
    )


def triples(group, rows, row_ids, column_ids):
    columns = {
        "row": row_ids.local.gather(rows.entry_rows()),
        "column": column_ids.names(rows.columns),
        "value": rows.values,
    }
    return gather_frame(group, pl.DataFrame(columns)).rows()


@pytest.mark.parametrize(
    ("rule", "timed"), [("last", True), ("last", False), ("sum", True), ("mean", False)]
)
@pytest.mark.parametrize("text", [False, True])
def test_both_partitions_equal_a_group_by(group, rule, timed, text):
    frame = random_rows()
    if text:
        frame = frame.with_columns(pl.format("é{}", "user").alias("user"))
    ordered = frame.sort("time", maintain_order=True) if timed else frame
    want = ordered.group_by("user", "item").agg(getattr(pl.col("value"), rule)().cast(pl.Float32))
    matrix = build_matrix(group, dealt(group, frame if timed else frame.drop("time")), rule)
    by_user = triples(group, matrix.by_user, matrix.users, matrix.items)
    assert by_user == want.sort("user", "item").rows()
    by_item = triples(group, matrix.by_item(), matrix.items, matrix.users)
    assert by_item == want.select("item", "user", "value").sort("item", "user").rows()
    assert (matrix.summary.ratings, matrix.summary.duplicates) == (len(want), 3000 - len(want))


def test_assigned_values_reach_the_items(group):
    matrix = build_matrix(group, dealt(group, random_rows()), "last")
    by_item, places = matrix.by_item(), np.arange(0, len(matrix.by_user.values), 3)
    matrix.assign(places, -1 - places)
    assert (matrix.by_user.values[places] == -1 - places).all()
    by_user = triples(group, matrix.by_user, matrix.users, matrix.items)
    want = sorted((item, user, value) for user, item, value in by_user)
    assert triples(group, by_item, matrix.items, matrix.users) == want


def test_many_ids_and_wide_rows(group):
    items = np.random.default_rng(0).permutation(70_000)
    frame = pl.DataFrame({"user": items % 3, "item": items * 3})
    matrix = build_matrix(group, dealt(group, frame, 30_000), "error")
    want = frame.with_columns(value=1.0).sort("user", "item").rows()
    assert triples(group, matrix.by_user, matrix.users, matrix.items) == want


def test_ids_are_kept_as_typed_across_batches_of_both_kinds(group):
    frames = [{"user": [7, 10], "item": [10, 9]}, {"user": ["007", "7"], "item": ["9", "-5"]}]
    batches = [Batch(pl.DataFrame(frame), (n,)) for n, frame in enumerate(frames)]
    matrix = build_matrix(group, batches[group.rank :: group.size], "sum")
    assert matrix.users.gathered().to_list() == ["007", "10", "7"]
    assert matrix.items.gathered().to_list() == [-5, 9, 10]
    assert matrix.users.numbers(pl.Series([7, 8, 10])).tolist() == [2, -1, 1]
    assert matrix.items.numbers(pl.Series(["10", "09", "x", "-5"])).tolist() == [2, -1, -1, 0]
    assert matrix.items.numbers(pl.Series([], dtype=pl.String)).tolist() == []


def test_a_repeat_can_be_an_error_that_names_the_pair(group):
    frame = pl.DataFrame({"user": ["u", "v", "u"], "item": ["a", "a", "a"]})
    with pytest.raises(InputError, match="user u has item a more than once"):
        build_matrix(group, dealt(group, frame, 1), "error")


def test_blocks_are_balanced_by_work(group):
    user = np.repeat(np.arange(400), np.where(np.arange(400) < 40, 900, 10))
    frame = pl.DataFrame({"user": user, "item": np.arange(len(user))})
    rows = build_matrix(group, dealt(group, frame, 5000), "sum").by_user
    assert len(rows.columns) < 1.3 * len(user) / group.size


def test_actions_share_their_users(group):
    log = pl.DataFrame(
        {"user": [1, 2, 3], "item": ["a", "b", "q"], "action": ["buy", "buy", "see"]}
    )
    tags = pl.DataFrame({"user": [4], "item": ["t"]})
    matrices = build_matrices(group, {"": dealt(group, log, 1), "tag": dealt(group, tags)}, "sum")
    found = {k: triples(group, m.by_user, m.users, m.items) for k, m in matrices.items()}
    assert found == {"buy": [(1, "a", 1), (2, "b", 1)], "see": [(3, "q", 1)], "tag": [(4, "t", 1)]}
    assert matrices["see"].users.total == 4


def test_any_rows_can_be_fetched(group):
    matrix = build_matrix(group, dealt(group, random_rows()), "sum")
    everything = triples(group, matrix.by_user, matrix.users, matrix.items)
    wanted = np.array([5, 0, 5, 40])[group.rank :]
    rows = fetch_rows(group, matrix.users.partition, matrix.by_user, wanted)
    names = matrix.users.names(wanted)
    assert rows.values.tolist() == [v for name in names for u, _, v in everything if u == name]


def test_cells_join_a_matrix_of_several_blocks():
    random = np.random.default_rng(0)
    dense = random.random((900, 400)) < random.random((900, 1)) ** 3
    rows, columns = random.integers(0, [[890], [400]], (2, 50_000))
    united = with_cells(marked(*dense.nonzero(), *dense.shape), rows, columns)
    dense[rows, columns] = True
    np.testing.assert_array_equal(to_scipy(united).toarray(), dense)
