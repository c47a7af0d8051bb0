import numpy as np
import polars as pl
import pytest
import scipy.sparse
from polars.testing import assert_frame_equal
from scipy.sparse.linalg import eigsh
from sklearn.neighbors import kneighbors_graph

import alswr
from tests.support import run_alswr
from tests.support.clusters import DOCUMENTS, blobs, is_same_partition, whole


def spectral(source, clusters, comm=None, **options):
    return alswr.cluster(source, method="spectral", clusters=clusters, comm=comm, **options)


def cliques(*sizes):
    return scipy.sparse.block_diag([np.ones((size, size)) for size in sizes], "csr")


def rings(count):
    """Two that touch here and there, so that the graph is connected."""
    random = np.random.default_rng(0)
    truth, angles = np.arange(count) % 2, random.uniform(0, 2 * np.pi, count)
    radii = 1 + truth + 0.13 * random.standard_normal(count)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]), truth


@pytest.mark.mpi
@pytest.mark.parametrize("width", [2, 20])
def test_rings_come_apart_alike_on_any_ranks(width, comm):
    rows, truth = rings(1500)
    rows = np.pad(rows, ((0, 0), (0, width - 2)))
    found, alone = spectral(rows, 2, comm, neighbors=15), spectral(rows, 2, neighbors=15)
    assert alone.facts["components"] == 1
    assert abs((alone["cluster"].to_numpy() == truth).mean() - 0.5) > 0.49
    assert_frame_equal(whole(found, comm), alone, check_exact=True)


@pytest.mark.mpi
def test_a_start_from_merged_nodes_ends_at_the_values_of_arpack(comm, caplog):
    rows = np.random.default_rng(0).random((8000, 2)) * [3, 1]
    with caplog.at_level("DEBUG", "alswr"):
        found, alone = spectral(rows, 3, comm), spectral(rows, 3)
    assert "merged nodes" in caplog.text
    assert_frame_equal(whole(found, comm), alone, check_exact=True)
    arcs = kneighbors_graph(rows, 10)
    scales = scipy.sparse.diags((arcs + arcs.T).sum(1).A1 ** -0.5)
    right = eigsh(scales @ (arcs + arcs.T) @ scales, 3, sigma=1.001)[0][::-1]
    np.testing.assert_allclose(1 - np.array(alone.facts["eigenvalues"][:3]), 1 - right, 0.01, 1e-6)


@pytest.mark.parametrize("size", [9, 300, 1500])
def test_the_eigenvalues_are_those_of_lapack(size):
    random = np.random.default_rng(0)
    starts = np.repeat(np.arange(size), 4)
    ends = (starts + random.integers(1, max(9, size // 60), len(starts))) % size
    arcs = scipy.sparse.csr_array((random.random(len(starts)), (starts, ends)), (size, size))
    weights = (arcs + arcs.T).toarray()
    roots = np.sqrt(weights.sum(1))
    right = np.linalg.eigvalsh(weights / np.outer(roots, roots))[::-1][:5]
    found = spectral(arcs, 5, affinity="given").facts["eigenvalues"][:5]
    np.testing.assert_allclose(1 - np.array(found), 1 - right, 0.01, 1e-6)


@pytest.mark.mpi
def test_the_table_of_similar_is_taken_as_the_graph(comm, folder):
    alswr.similar(DOCUMENTS, text_col="text", output=folder / "graph.csv", comm=comm)
    found = whole(spectral(folder / "graph.csv", 3, comm), comm)
    assert found["id"].to_list() == DOCUMENTS["id"].to_list()
    assert is_same_partition(found["cluster"], np.arange(9) % 3)
    assert_frame_equal(whole(spectral(DOCUMENTS, 3, comm, text_col="text"), comm), found)


def test_a_graph_can_come_through_a_pipe():
    graph = "ID,Rank,Neighbor,Score\na,1,b,1\nc,1,d,1\ne,1,d,0.5\n"
    done = run_alswr("cluster", "/dev/stdin", "--method", "spectral", "--clusters", 2, input=graph)
    assert pl.read_csv(done.stdout.encode())["cluster"].to_list() == [1, 1, 0, 0, 0]


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("sizes", "count", "right"),
    [
        ((30, 20, 1), 3, [0, 1, 2]),
        ((30, 20, 10, 5), 3, [0, 1, 2, 2]),
        ((1, 1, 1, 1), 2, [0, 1, 0, 0]),
        ((8, 4), 1, [0, 0]),
    ],
)
def test_components_stay_whole_if_there_are_enough(sizes, count, right, comm):
    found = whole(spectral(cliques(*sizes), count, comm, affinity="given"), comm)
    assert found["cluster"].to_list() == np.repeat(right, sizes).tolist()


@pytest.mark.mpi
def test_a_component_is_split_where_it_is_weakest_and_crumbs_get_no_cluster(comm):
    graph = cliques(40, 30, 20, 1, 2).tolil()
    graph[0, 40] = 1
    found = whole(spectral(graph, 3, comm, affinity="given"), comm)
    assert is_same_partition(found["cluster"], np.repeat([0, 1, 2], [40, 30, 23]))


def test_a_spare_component_joins_the_nearest_cluster():
    rows = blobs(300, 2, 1)[0] + np.repeat([0, 50, 5], [150, 100, 50])[:, None]
    assert spectral(rows, 2)["cluster"].to_list() == np.repeat([0, 1, 0], [150, 100, 50]).tolist()


@pytest.mark.mpi
def test_a_negative_weight_is_refused(comm):
    graph = pl.DataFrame({"id": [1, 2, 3], "neighbor": [2, 3, 1], "score": [1.0, 0.5, -0.25]})
    with pytest.raises(alswr.InputError, match=r"the edge from 3 to 1 weighs -0\.25"):
        spectral(graph, 2, comm)


def test_columns_of_coordinates_are_told_how_to_be_points():
    with pytest.raises(alswr.InputError, match="if the rows are points"):
        spectral(pl.DataFrame(rings(50)[0], ["x", "y"], orient="row"), 2)
