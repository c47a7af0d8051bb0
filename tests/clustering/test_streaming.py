import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.clustering import streaming
from alswr.datasets import vector_blocks
from alswr.io.formats import parquet
from tests.support.clusters import DOCUMENTS, blobs, is_same_partition, whole

ROWS, TRUTH = blobs(7000, 8, 5)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(vector_blocks, "_BLOCK_FLOATS", 1)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 640)
    monkeypatch.setattr(streaming, "_CHILDREN", 3)


def streamed(source, **options):
    return alswr.cluster(source, method="streaming", **{"clusters": 5, "sketch": 40, **options})


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["rows.npy", "named.parquet", "numbered.parquet"])
def test_files_give_the_same_clusters_as_the_array_on_any_ranks(name, group, comm, folder):
    if group.is_root:
        np.save(folder / "rows.npy", ROWS)
        pl.DataFrame({"vector": ROWS}).write_parquet(folder / "numbered.parquet")
        named = {"id": np.arange(len(ROWS)), "vector": ROWS.tolist()}
        pl.DataFrame(named).write_parquet(folder / "named.parquet")
    group.barrier()
    found = streamed(folder / name, comm=comm, output=folder / "out.parquet")
    alone = streamed(ROWS, threads=2)
    assert_frame_equal(pl.read_parquet(folder / "out.parquet"), alone, check_exact=True)
    assert found.inertia == pytest.approx(alone.inertia)
    assert is_same_partition(alone["cluster"], TRUTH)
    assert found.facts["sketch"] < 500


@pytest.mark.parametrize("measure", ["euclidean", "cosine"])
def test_the_inertia_is_near_that_of_full_kmeans_even_for_sorted_rows(measure):
    rows, truth = blobs(20_000, 16, 12, spread=1.5)
    rows = rows[np.argsort(truth)]
    found = streamed(rows, clusters=12, sketch=200, measure=measure)
    assert found.inertia < 1.02 * alswr.cluster(rows, clusters=12, measure=measure).inertia


def test_a_stray_row_outside_the_ball_does_not_pull_the_centroid():
    rows = np.array([[0.0, 0]] * 500 + [[10, 0]] * 500 + [[0, 12]])
    for trim, pull in ((0.9, 0), (100, 12 / 501)):
        assert streamed(rows, clusters=2, trim=trim).centroids["f1"].max() == pytest.approx(pull)


def test_saved_centroids_assign_a_stream():
    first = streamed(ROWS)
    assert_frame_equal(streamed(ROWS, init=first.centroids, iterations=0), first)


@pytest.mark.mpi
def test_documents_are_sketched_too(comm):
    found = streamed(DOCUMENTS, text_col="text", clusters=3, sketch=8, comm=comm)
    assert is_same_partition(whole(found, comm)["cluster"], np.arange(9) % 3)


@pytest.mark.mpi
def test_a_short_vector_is_located(write, comm):
    path = write("rows.jsonl", '{"id": 1, "v": [1, 2]}\n{"id": 2, "v": [3]}\n')
    with pytest.raises(alswr.InputError, match=r"line 2: the vector does not have 2 numbers"):
        streamed(path, clusters=1, comm=comm)
