"""The decomposition against LAPACK, and what its model can do."""

import json

import h5py
import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import alswr
from alswr.cli.main import main
from alswr.linalg import svd
from tests.models.kinds import TRAIN
from tests.support.clusters import DOCUMENTS


def with_values(values, shape):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.standard_normal((n, len(values)))).Q for n in shape)
    return left * values @ right.T


MATRICES = {
    "flat": scipy.sparse.random_array((400, 300), density=0.05, rng=0).toarray(),
    "wide": scipy.sparse.random_array((20, 300), density=0.3, rng=0).toarray(),
    "low rank": with_values([9, 4, 1], (200, 90)),
    "repeated": with_values([5, 3, 3, 3, 2, 2, 1, 0.5, 0.4, 0.3], (150, 120)),
    "steep": with_values(0.3 ** np.arange(40), (200, 100)),
    "tiny": with_values(1e-25 / np.arange(1, 30), (100, 60)),
    "huge": with_values(1e25 / np.arange(1, 30), (100, 60)),
}
# These are iterated on the side of their rows.
MATRICES |= {f"{name}, wide": np.tile(own[:50], 2) for name, own in MATRICES.items()}
MATRICES["repeated, wide"] = with_values([5, 3, 3, 3, 2, 2, 1, 0.5, 0.4, 0.3], (50, 120))


@pytest.fixture(params=["exact", "iterated"])
def way(request, monkeypatch):
    if request.param == "iterated":
        monkeypatch.setattr(svd, "_EXACT_WIDTH", 0)


def factors(model):
    return [model.group.allgatherv(own) for own in (model.user_factors, model.item_factors)]


def assert_is_svd(model, matrix, pca, tolerance=1e-4):
    matrix = matrix - matrix.mean(0) * pca
    values, (left, right) = model.singular_values, factors(model)
    true = np.linalg.svd(matrix, compute_uv=False)[: len(values)]
    unit = true[0] or 1
    np.testing.assert_allclose(values / unit, true / unit, tolerance, 2e-6)
    np.testing.assert_allclose(right.T @ right, np.eye(len(values)), atol=1e-4)
    np.testing.assert_allclose(left / unit, matrix @ right / unit, atol=3e-6)
    np.testing.assert_allclose(
        left.T / unit @ (left / unit), np.diag(values / unit) ** 2, atol=1e-5
    )
    assert (right.max(0) >= -0.998 * right.min(0)).all()


@pytest.mark.parametrize("pca", [False, True])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("name", MATRICES)
def test_it_agrees_with_lapack(name, form, pca, way):
    model = alswr.svd(form(MATRICES[name]), rank=8, pca=pca)
    assert_is_svd(model, MATRICES[name], pca, 1e-3)


@given(st.integers(1, 40), st.integers(1, 40), st.data())
def test_small_matrices_of_any_shape_and_rank(height, width, data):
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    matrix = random.integers(-1, 2, (height, width)) * (random.random((height, width)) < 0.2) * 1.0
    rank, pca = data.draw(st.integers(1, min(height, width))), data.draw(st.booleans())
    for iterations in (None, 6):
        for given_as in (matrix, scipy.sparse.csr_array(matrix))[: 1 + matrix.any()]:
            model = alswr.svd(given_as, iterations=iterations, rank=rank, pca=pca)
            assert_is_svd(model, matrix, pca)


def test_iterations_beat_as_many_of_plain_power_iteration():
    matrix, start = MATRICES["flat"], np.random.default_rng(0).standard_normal((300, 16))
    true = np.linalg.svd(matrix, compute_uv=False)[:8]
    for iterations in range(4):
        start = np.linalg.qr(matrix.T @ (matrix @ start)).Q
        plain = np.linalg.svd(matrix @ start, compute_uv=False)[:8]
        model = alswr.svd(matrix, rank=8, oversample=8, iterations=iterations)
        assert model.settings["iterations"] == iterations
        errors = [(1 - own / true).mean() for own in (model.singular_values, plain)]
        assert 0 < errors[0] < errors[1] * (0.9 if iterations > 1 else 1.2)


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["flat", "low rank", "repeated", "flat, wide", "repeated, wide"])
def test_vectors_are_the_same_on_any_ranks(name, way, comm):
    matrix = scipy.sparse.csr_array(MATRICES[name])
    model, alone = alswr.svd(matrix, rank=5, comm=comm), alswr.svd(matrix, rank=5, threads=2)
    np.testing.assert_allclose(model.singular_values, alone.singular_values, 1e-6)
    for own, theirs in zip(factors(model), factors(alone), strict=True):
        np.testing.assert_allclose(own, theirs, atol=2e-4)


def test_the_command_saves_the_factors_and_takes_values_as_they_are(tmp_path, capsys):
    rows = pl.DataFrame({"user": [1, 1, 2, 3], "item": list("abba"), "count": [3, -1, 2, 1]})
    rows.write_csv(source := tmp_path / "rows.csv")
    assert main(["svd", str(source), "-o", str(tmp_path / "m.h5"), "--json", "-q"]) == 0
    matrix = np.array([[3, -1], [0, 2], [1, 0]])
    true = np.linalg.svd(matrix, compute_uv=False)
    assert json.loads(capsys.readouterr().out)["singular_values"] == pytest.approx(true)
    with h5py.File(tmp_path / "m.h5") as file:
        assert file["singular_values"][:] == pytest.approx(true)
        product = file["users/factors"][:] @ file["items/factors"][:].T
    np.testing.assert_allclose(product, matrix, atol=1e-6)


@pytest.mark.mpi
@pytest.mark.parametrize("pca", [False, True])
def test_a_twin_user_and_a_twin_item_fold_in_beside_their_twins(pca, comm):
    model = alswr.svd(TRAIN, rank=4, pca=pca, comm=comm)
    left, right = factors(model)
    folded = alswr.fold_in(model, TRAIN.filter(user=7).with_columns(user=99))
    np.testing.assert_allclose(factors(folded)[0], left[[*range(40), 7]], atol=1e-5)
    folded = alswr.fold_in(model, TRAIN.filter(item=3).with_columns(item=99))
    np.testing.assert_allclose(factors(folded)[1], right[[*range(25), 3]], atol=1e-5)


@pytest.mark.mpi
def test_later_documents_get_the_saved_terms_and_weights(comm, folder):
    options = {"text_col": "text", "weighting": "bm25", "normalize": True, "pca": True}
    model = alswr.svd(DOCUMENTS, rank=3, output=folder / "m.h5", comm=comm, **options)
    texts = [DOCUMENTS["text"][1], DOCUMENTS["text"][2] + " unheard"]
    folded = alswr.fold_in(
        folder / "m.h5", pl.DataFrame({"id": ["a", "z"], "text": texts}), comm=comm
    )
    np.testing.assert_allclose(
        factors(folded)[0], factors(model)[0][[1, *range(1, 9), 2]], atol=1e-6
    )
    assert folded.facts()["ratings"] == model.facts()["ratings"] + 3


@pytest.mark.mpi
def test_later_vectors_are_numbered_on(comm):
    model = alswr.svd(MATRICES["low rank"], rank=3, pca=True, comm=comm)
    folded = alswr.fold_in(model, MATRICES["low rank"][:2])
    assert folded.users.gathered().to_list() == list(range(202))
    np.testing.assert_allclose(factors(folded)[0][200:], factors(model)[0][:2], atol=1e-6)
    with pytest.raises(alswr.InputError, match="have 4 numbers, and the model's 90"):
        alswr.fold_in(model, np.ones((2, 4)))


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.ones((5, 3)), {"rank": 4}, "rank=4 is more than a 5 × 3 matrix has: 3"),
        (np.array([[1, 2], [np.nan, 4]]), {}, "row 1 holds NaN"),
        (scipy.sparse.csr_array([[1, 2], [np.inf, 4]]), {"normalize": True}, "row 1 holds NaN"),
        (np.full((9, 9), 3e38), {}, "too large"),
        (DOCUMENTS, {"text_col": "text", "min_df": 9}, "9 × 0 matrix"),
        (TRAIN, {"oversample": -1}, "must be a whole number"),
    ],
)
def test_bad_input_is_refused_on_every_rank(source, options, message, comm):
    with pytest.raises(alswr.InputError, match=message):
        alswr.svd(source, **options, comm=comm)
