import numpy as np
import pytest

from alswr.errors import InputError
from alswr.kernels.codes import HAS_BYTE_PRODUCT
from alswr.neighbors.dense import dense_neighbors
from alswr.neighbors.screening import ScreenedPart
from alswr.parallel.group import Group
from tests.support.list_twins import best_by_sorting, listed


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (7, 2), (65, 1024), (1100, 3)])
def test_all_pairs_equal_a_full_sort(rows, width):
    vectors = np.random.default_rng(rows).integers(-3, 4, (rows, width))
    lists = dense_neighbors(Group(threads=3), vectors, 9, "dot")
    assert listed(lists) == best_by_sorting(vectors @ vectors.T, ~np.eye(rows, dtype=bool), 9)


@pytest.mark.skipif(not HAS_BYTE_PRODUCT, reason="this processor has no product of bytes")
@pytest.mark.parametrize("measure", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize("kind", ["noise", "ties", "lengths", "crowded", "extreme"])
def test_screening_by_bytes_changes_no_bit(kind, measure, monkeypatch):
    random = np.random.default_rng(0)
    noise = random.standard_normal((7001, 37))
    vectors = {
        "noise": noise * (np.arange(7001) % 500 > 0)[:, None],
        "ties": np.sign(noise),
        "lengths": noise * random.lognormal(0, 0.3, (7001, 1)) * random.lognormal(0, 1, 37),
        "crowded": noise + 300,
        # Twins whose numbers are all of one size make the largest sums that codes can have.
        "extreme": np.sign(noise[np.arange(7001) % 1750]),
    }[kind]
    screened, meets = [], ScreenedPart.meets
    monkeypatch.setattr(
        ScreenedPart, "meets", lambda *parts: screened.append(meets(*parts)) or screened[-1]
    )
    found = dense_neighbors(Group(threads=2), vectors, 3, measure).best_first()
    assert any(screened) or kind == "crowded"
    monkeypatch.setattr(ScreenedPart, "meets", lambda *parts: False)
    plain = dense_neighbors(Group(threads=2), vectors, 3, measure).best_first()
    np.testing.assert_array_equal(found, plain)


def test_equal_vectors_far_from_the_origin_are_at_no_distance():
    places = np.array([[52.52, 13.405], [52.52, 13.405], [52.521, 13.405], [48.85, 2.35]]) + 1e4
    ids, scores = dense_neighbors(Group(), places, 2, "euclidean").best_first()
    assert ids[0].tolist() == [1, 2]
    np.testing.assert_allclose(scores[0], [1, 1 / 1.001], rtol=1e-6)


@pytest.mark.parametrize(
    ("vectors", "options", "message"),
    [
        ([[1, np.nan]], {}, "NaN or infinity"),
        ([[1, 2]], {"against": np.array([[np.inf, 0]])}, "NaN or infinity"),
        ([[1, 2]], {"against": np.ones((1, 3))}, "2 numbers .* have 3"),
        ([[1, 2]], {"measure": "llr"}, "dense vectors take cosine"),
    ],
)
def test_refusals(vectors, options, message):
    with pytest.raises(InputError, match=message):
        dense_neighbors(Group(), np.array(vectors), 5, **options)
