"""K-means against plain Lloyd iterations, alone and on ranks."""

import json

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import alswr
from alswr.cli.main import main
from alswr.kernels import codes
from tests.support.clusters import DOCUMENTS, blobs, is_same_partition, plain_lloyd, whole


@pytest.mark.parametrize(
    ("width", "count", "in_bytes"),
    [(3, 7, True), (70, 20, True), (40, 200, True), (40, 200, False), (5, 2200, True)],
)
def test_it_follows_plain_lloyd_from_the_same_seeds(width, count, in_bytes, monkeypatch):
    monkeypatch.setattr(codes, "HAS_BYTE_PRODUCT", codes.HAS_BYTE_PRODUCT and in_bytes)
    rows = blobs(4000, width, 30, spread=1)[0] + np.float32(3)
    found = alswr.cluster(rows, init=rows[:count], iterations=8)
    labels, centroids, squares = plain_lloyd(rows, rows[:count], 8)
    np.testing.assert_array_equal(found["cluster"], labels)
    np.testing.assert_allclose(found.centroids.drop("cluster"), centroids, atol=1e-5)
    np.testing.assert_allclose(found["distance"], np.sqrt(squares), atol=1e-5)
    assert found.inertia == pytest.approx(squares.sum(), 1e-6)
    assert found.facts["iterations"] == 8


@pytest.mark.parametrize("is_cosine", [False, True])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_sparse_rows_and_the_cosine_follow_it_too(is_sparse, is_cosine):
    random = np.random.default_rng(1)
    rows = (random.random((600, 50)) * (random.random((600, 50)) < 0.3)).astype("f4")
    source = (
        {"source": scipy.sparse.csr_array(rows), "of": "users"} if is_sparse else {"source": rows}
    )
    source["measure"] = "cosine" if is_cosine else "euclidean"
    start = alswr.cluster(**source, clusters=19, iterations=0).centroids
    found = alswr.cluster(**source, init=start, iterations=5)
    seeds = start.drop("cluster").to_numpy()
    if is_sparse:
        cells = start["cluster"], start["column"]
        seeds = scipy.sparse.coo_array((start["value"], cells), (19, 50)).toarray()
    labels, _, squares = plain_lloyd(rows, seeds, 5, is_cosine)
    np.testing.assert_array_equal(found["cluster"], labels)
    assert found.inertia == pytest.approx(squares.sum(), 1e-6)


@given(st.data())
def test_each_row_has_its_nearest_centroid_and_no_cluster_is_empty(data):
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    shape = data.draw(st.integers(1, 500)), data.draw(st.sampled_from([1, 2, 17, 33, 130]))
    rows = random.integers(-2, 3, shape)[random.integers(shape[0], size=shape[0])]
    count = data.draw(st.integers(1, len(np.unique(rows, axis=0))))
    scale = data.draw(st.sampled_from([1e-30, 1, 1e30]))
    found = alswr.cluster((rows * scale).astype("f4"), clusters=count)
    centroids = found.centroids.drop("cluster").to_numpy().astype(float) / scale
    distances = np.linalg.norm(rows[:, None] - centroids, axis=2)
    own = distances[np.arange(len(rows)), found["cluster"]]
    np.testing.assert_allclose(own, distances.min(1), atol=1e-5)
    np.testing.assert_allclose(found["distance"].to_numpy() / scale, own, atol=1e-5)
    assert min(found.facts["sizes"]) > 0


def test_seeding_finds_small_clusters_among_large_ones():
    rows, truth = blobs(40_000, 20, 60, spread=0.05)
    kept = (truth < 40) | (np.arange(len(rows)) < 1200)
    assert is_same_partition(alswr.cluster(rows[kept], clusters=60)["cluster"], truth[kept])


def test_tight_clusters_far_from_the_origin_keep_their_digits():
    rows, truth = blobs(500, 2, 5, spread=0.001)
    found = alswr.cluster(rows.astype(float) + 1e9, clusters=5)
    assert is_same_partition(found["cluster"], truth)
    assert found.inertia == pytest.approx(500 * 2 * 0.001**2, 0.2)


@pytest.mark.mpi
@pytest.mark.parametrize("kind", ["few", "many", "sparse"])
def test_results_are_exactly_the_same_on_any_ranks_and_threads(kind, comm):
    options = {"source": blobs(6000, 40, 8, spread=2)[0], "clusters": 130 if kind == "many" else 6}
    if kind == "sparse":
        options["source"] = scipy.sparse.random_array((60, 5000), density=0.1, rng=0)
    found = alswr.cluster(**options, iterations=4, comm=comm, threads=1)
    alone = alswr.cluster(**options, iterations=4, threads=3)
    assert_frame_equal(whole(found, comm), alone, check_exact=True)
    assert_frame_equal(found.centroids, alone.centroids, check_exact=True)


@pytest.mark.mpi
def test_a_centroid_without_rows_moves_to_the_farthest_row(comm):
    rows = np.array([[0.0], [1], [2], [10], [10], [30]])
    found = alswr.cluster(rows, init=np.array([[1.0], [-50], [-60]]), comm=comm)
    assert whole(found, comm)["cluster"].to_list() == [0, 0, 0, 2, 2, 1]


@pytest.mark.mpi
@pytest.mark.parametrize(
    "text", [{}, {"weighting": "bm25"}, {"token": "char", "ngrams": 3, "measure": "cosine"}]
)
def test_saved_centroids_assign_later_documents_as_they_did_the_first(text, comm, folder):
    options = {"text_col": "text", "comm": comm, **text}
    first = alswr.cluster(DOCUMENTS, clusters=3, centroids=folder / "c.csv", **options)
    later = alswr.cluster(DOCUMENTS[2:7], init=folder / "c.csv", iterations=0, **options)
    assert_frame_equal(whole(later, comm), whole(first, comm)[2:7], abs_tol=1e-6)


def test_saved_centroids_assign_users_who_have_other_items(tmp_path):
    rows = pl.DataFrame({"user": [1, 1, 2, 2, 3], "item": ["a", "b", "a", "b", "c"]})
    first = alswr.cluster(rows, of="users", clusters=2, centroids=tmp_path / "c.parquet")
    later = pl.DataFrame({"user": [8, 8, 9], "item": ["a", "new", "c"]})
    found = alswr.cluster(later, of="users", init=tmp_path / "c.parquet", iterations=0)
    assert found["cluster"].to_list() == first["cluster"].to_list()[1:]
    assert found["distance"].to_list() == pytest.approx([2**0.5, 0])


def test_rows_of_zeros_have_no_say_under_the_cosine():
    rows = np.array([[0, 0], [0, 0], [0, 0], [3, 0], [9, 0], [0, 2.0]])
    found = alswr.cluster(rows, clusters=2, measure="cosine")
    assert sorted(found.centroids.drop("cluster").rows()) == [(0, 1), (1, 0)]
    assert found["distance"].to_list() == [1, 1, 1, 0, 0, 0]


def test_the_command_writes_the_table_and_prints_the_inertia(tmp_path, capsys):
    rows, truth = blobs(300, 4, 3)
    np.save(source := tmp_path / "rows.npy", rows)
    words = ["cluster", str(source), "--clusters", "3", "--json", "-q"]
    assert (
        main([*words, "-o", str(tmp_path / "o.csv"), "--centroids", str(tmp_path / "c.csv")]) == 0
    )
    facts, table = json.loads(capsys.readouterr().out), pl.read_csv(tmp_path / "o.csv")
    assert table.columns == ["id", "cluster", "distance"]
    assert is_same_partition(table["cluster"], truth)
    assert facts["inertia"] == pytest.approx((table["distance"] ** 2).sum(), 1e-5)
    assert main([*words, "--init", str(tmp_path / "c.csv"), "--iterations", "0"]) == 0
    assert_frame_equal(pl.DataFrame(json.loads(capsys.readouterr().out)["table"]), table)


ROWS = np.arange(12.0).reshape(6, 2)
HOLED = np.where(ROWS == 9, np.nan, ROWS)
NAMED = pl.DataFrame({"id": ["a", "b", "c"], "v": [[1.0, 2], [3.0, 4], [5.0, np.nan]]})
METHODS = [{"method": own} for own in ("kmeans", "streaming", "spectral")]


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        *((HOLED, own, "row 4 holds NaN") for own in METHODS),
        (np.where(ROWS == 9, np.inf, ROWS), {"measure": "cosine"}, "row 4 holds NaN"),
        (NAMED, {}, "row c holds NaN"),
        (scipy.sparse.csr_array(HOLED), {}, "row 1 holds NaN"),
        *((ROWS, {"clusters": 7, **own}, "7 is more than the data's 6 rows") for own in METHODS),
        *((ROWS // 6 / 7, {"clusters": 3, **own}, "data's 2 distinct rows") for own in METHODS),
        (scipy.sparse.csr_array(ROWS.T // 6 / 7), {"clusters": 3}, "data's 2 distinct rows"),
        (ROWS, {"clusters": None}, "give the number of clusters"),
        (ROWS, {"clusters": 0}, "must be a whole number from 1"),
        (ROWS, {"init": ROWS[:3]}, "has 3 centroids"),
        (ROWS, {"init": np.ones((2, 5))}, "of 5 numbers, and the rows have 2"),
        (ROWS, {"init": NAMED}, "needs an array, or a table"),
        (ROWS, {"init": ROWS[:2] * 1e30}, "far larger scale"),
        (DOCUMENTS, {"text_col": "text", "min_df": 9}, "have no terms"),
        (ROWS, {"neighbors": 3}, "is for the method spectral"),
        (ROWS, {"method": "spectral", "init": ROWS[:2]}, "has no centroids"),
        (ROWS, {"output": "same.csv", "centroids": "./same.csv"}, "a place of their own"),
    ],
)
def test_bad_input_is_refused_on_every_rank(source, options, message, comm):
    with pytest.raises(alswr.InputError, match=message):
        alswr.cluster(source, **{"clusters": 2, **options}, comm=comm)


def test_the_columns_of_centroids_may_come_in_any_order():
    start = pl.DataFrame({"f1": [0, 9], "f0": [9, 0], "cluster": [0, 1]})
    found = alswr.cluster(np.array([[9.0, 0], [0, 9]]), init=start, iterations=0)
    assert found["cluster"].to_list() == [0, 1]
