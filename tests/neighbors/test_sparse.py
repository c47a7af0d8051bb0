import numpy as np
import pytest
import scipy.sparse

from alswr.data.conversions import from_scipy
from alswr.errors import InputError
from alswr.kernels.topk import Lists
from alswr.neighbors import crowded
from alswr.neighbors import product as module
from alswr.neighbors.measures import Measured
from alswr.neighbors.options import NeighborOptions
from alswr.neighbors.sparse import mutual_neighbors, neighbors_among, sparse_neighbors
from alswr.parallel.group import Group
from tests.support.similarity_twin import MEASURES, all_pairs, best, skewed, without_diagonal

pytestmark = pytest.mark.mpi


def share(group, dense):
    """Uneven on purpose: the first of several ranks has no rows."""
    parts = np.array_split(np.asarray(dense, np.float32), max(group.size - 1, 1))
    own = parts[group.rank - 1] if group.rank or group.size == 1 else parts[0][:0]
    return from_scipy(scipy.sparse.csr_array(own))


def whole(group, lists):
    return Lists(group.allgatherv(lists.heaps)).best_first()


def nearest(group, dense, **options):
    return whole(group, sparse_neighbors(group, share(group, dense), NeighborOptions(**options)))


def check(found, scores, top, least=1e-30, exact=True):
    (ids, values), (right_ids, right_values) = found, best(scores, top, least)
    if exact:
        np.testing.assert_array_equal(ids, right_ids)
        np.testing.assert_allclose(values, right_values, rtol=1e-6)
        return
    # Rounding may swap near ties, or put a score of about 0 on either side of it.
    np.testing.assert_allclose(
        np.nan_to_num(values, neginf=0), np.nan_to_num(right_values, neginf=0), 1e-5, 2e-6
    )
    rows, places = np.nonzero(ids >= 0)
    true = np.nan_to_num(scores[rows, ids[rows, places]])
    np.testing.assert_allclose(values[rows, places], true, 1e-5, 2e-6)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("rows", "density", "whole_values"), [(150, 0.3, True), (500, 0.004, False)]
)
def test_lists_equal_the_twin(group, measure, rows, density, whole_values):
    dense = skewed(1, rows, 120, density, whole_values)
    scores = without_diagonal(all_pairs(dense, dense, measure))
    exact = measure != "pearson" and (whole_values or measure in ("llr", "count", "jaccard"))
    check(nearest(group, dense, measure=measure, top=7), scores, 7, exact=exact)


def test_unsigned_llr_and_thresholds(group):
    dense = skewed(2, 90, 400, 0.5, whole=False)
    unsigned = without_diagonal(all_pairs(dense, dense, "llr", unsigned=True))
    check(nearest(group, dense, measure="llr", unsigned=True, top=5), unsigned, 5)
    check(nearest(group, dense, measure="llr", unsigned=True, top=80, threshold=9), unsigned, 80, 9)
    pearson = without_diagonal(all_pairs(dense, dense, "pearson"))
    found = nearest(group, dense, measure="pearson", top=90, threshold=-0.1)
    check(found, pearson, 90, -0.1, exact=False)
    assert -0.1 <= found[1][found[0] >= 0].min() < -0.05


@pytest.mark.parametrize("measure", ["cosine", "llr"])
def test_any_blocks_threads_and_ranks_give_the_same_bits(comm, monkeypatch, measure):
    dense = skewed(3, 200, 150, 0.2, whole=False)
    alone = nearest(Group(None, 1), dense, measure=measure)
    monkeypatch.setattr(module, "_LEAST_BLOCK_ROWS", 70)
    monkeypatch.setattr(module, "_LEAST_POSTING", 1)
    group = Group(comm, 3)
    group.round_bytes = 8192
    np.testing.assert_array_equal(nearest(group, dense, measure=measure), alone)


def test_two_tables_in_both_directions(group):
    left, right = skewed(4, 70, 90, 0.2), skewed(5, 110, 90, 0.1)
    options, scores = NeighborOptions(measure="llr", top=4), all_pairs(left, right, "llr")
    forward, backward = mutual_neighbors(group, share(group, left), share(group, right), options)
    check(whole(group, forward), scores, 4)
    check(whole(group, backward), scores.T, 4)


def test_chosen_rows_leave_out_themselves(group):
    dense, chosen = skewed(6, 60, 50, 0.4), np.array([41, 3, 17])
    own = chosen if group.is_root else chosen[:0]
    rows = from_scipy(scipy.sparse.csr_array(dense[own]))
    lists = neighbors_among(group, rows, share(group, dense), NeighborOptions(top=5), own)
    check(whole(group, lists), without_diagonal(all_pairs(dense, dense, "cosine"))[chosen], 5)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_values_neither_overflow_nor_vanish(group, scale):
    dense = skewed(7, 40, 30, 0.4) * np.float32(scale)
    scores = without_diagonal(all_pairs(dense, dense, "cosine"))
    check(nearest(group, dense, top=5), scores, 5, exact=False)


def test_long_rows_and_equal_rows_keep_their_accuracy(group):
    dense = np.full((2, 50_000), 0.1)
    dense[1, :500] = 0
    assert nearest(group, dense, top=1)[1][0, 0] == pytest.approx(0.99**0.5, rel=1e-6)
    twins = np.tile(skewed(8, 1, 300, 2, whole=False) * 100, (2, 1))
    assert nearest(group, twins, measure="euclidean", top=1)[1][0, 0] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("dense", [[[1, 0, 0], [0, 1, 0], [0, 0, 0]], [[0, 0]], [[3, 4]]])
def test_no_matches_give_empty_lists(group, dense):
    assert (nearest(group, dense, top=5)[0] == -1).all()


@pytest.mark.parametrize(
    ("measure", "x", "y", "expected"),
    [
        ("count", "0100110101110", "1000101111111", 5),
        ("jaccard", "0100110101110", "1000101111111", 0.454545455),
        ("cityblock", "0100110101110", "1000101111111", 0.142857143),
        ("llr", "0100110101110", "1000101111111", 1 / (1 - 0.03320155369284261) - 1),
        ("cosine", "0200830601220", "3000702213211", 0.769846046),
        ("pearson", "0200830601121", "3000702213243", 0.5303300858899108),
        ("euclidean", "0200830601121", "3000702213244", 0.11268865367232477),
    ],
)
def test_mahouts_measures(group, measure, x, y, expected):
    dense = [list(map(int, row)) for row in (x, y)]
    _, scores = nearest(group, dense, measure=measure, unsigned=measure == "llr", top=1)
    assert scores[:, 0] == pytest.approx([expected] * 2, rel=1e-6)


@pytest.mark.parametrize(
    ("cells", "expected", "above_chance"),
    [
        ((1, 0, 0, 1), 2.772589, True),
        ((10, 0, 0, 10), 27.72589, True),
        ((5, 1995, 0, 100000), 39.33052, True),
        ((1000, 1995, 1000, 100000), 4730.737, True),
        ((1000, 1000, 1000, 100000), 5734.343, True),
        ((1000, 1000, 1000, 99000), 5714.932, True),
        ((904, 21060, 1144, 283012), 2151.324, True),
        ((36, 21928, 60280, 623876), 3622.035, False),
        ((13, 1, 1, 16), 27.87301122947484, True),
        ((1, 0, 1, 4), 2.6341457841558764, True),
    ],
)
def test_mahouts_llr(group, cells, expected, above_chance):
    dense = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], cells, axis=1)
    # A threshold just below the score also shows that the cheap bound lets it through.
    options = {"measure": "llr", "top": 1, "threshold": expected * (1 - 2e-6)}
    assert nearest(group, dense, unsigned=True, **options)[1][0, 0] == pytest.approx(expected, 1e-6)
    assert nearest(group, dense, **options)[0][0, 0] == (1 if above_chance else -1)


def test_lists_that_cannot_fit_are_refused(group, monkeypatch):
    monkeypatch.setenv("ALSWR_MEMORY_PER_RANK", "1M")
    with pytest.raises(InputError, match="lower top="):
        nearest(group, np.ones((400, 1)), top=10**9)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("is_signed", [False, True])
def test_crowded_columns_are_passed_round_exactly(group, monkeypatch, measure, is_signed):
    monkeypatch.setattr(crowded, "_LEAST_PAIRS", 50_000)
    monkeypatch.setattr(crowded, "_SPARE_LEADERS", 2)
    splits, only = [], Measured.only
    monkeypatch.setattr(Measured, "only", lambda *given: splits.append(1) or only(*given))
    random = np.random.default_rng(3)
    dense = skewed(4, 700, 200, 0.01)
    dense[:, 7] = random.integers(1, 3, 700)
    dense[:, 90] = 4 * (random.random(700) < 0.5)
    if is_signed:
        dense *= random.choice([1, -1], dense.shape)
    scores, exact = all_pairs(dense, dense, measure), measure != "pearson"
    check(nearest(group, dense, measure=measure, top=3), without_diagonal(scores), 3, exact=exact)
    sides = share(group, dense[:300]), share(group, dense)
    among = neighbors_among(group, *sides, NeighborOptions(measure=measure, top=3))
    check(whole(group, among), scores[:300], 3, exact=exact)
    assert len(splits) >= 2
