"""Equal rows have the cosine 1, whatever float32 makes of their sums."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import alswr
from alswr.parallel.frames import gather_frame


@pytest.mark.mpi
@pytest.mark.parametrize("measure", ["cosine", "pearson"])
@pytest.mark.parametrize("form", [np.asarray, lambda rows: scipy.sparse.csr_array(rows.T)])
def test_twins_reach_a_threshold_of_one(comm, group, measure, form):
    rows = np.random.default_rng(0).lognormal(size=(40, 300)).astype(np.float32)
    source = form(np.vstack([rows, rows, rows + np.eye(40, 300, dtype=np.float32) / 10]))
    found = gather_frame(group, alswr.similar(source, measure=measure, threshold=1, comm=comm))
    assert found.rows() == [(row, 1, (row + 40) % 80, 1.0) for row in range(80)]
    assert (
        gather_frame(group, alswr.similar(source, measure=measure, comm=comm))["score"].max() == 1
    )


def test_a_cosine_that_equals_the_threshold_is_listed():
    values = np.random.default_rng(1).random(50, np.float32)
    pairs = np.kron(np.diag(values), [[1, 1, 0], [1, 0, 1]]).astype(np.float32)
    for source in (pairs, scipy.sparse.csr_array(pairs.T)):
        assert len(alswr.similar(source, threshold=0.5)) == 100


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("red hat", {}),
        ("HP", {"token": "char", "ngrams": 3}),
        ("H", {"token": "char", "ngrams": "2-4"}),
        ("red hat", {"ngrams": 3}),
    ],
)
def test_equal_texts_match_however_short(text, options):
    table = pl.DataFrame({"id": range(5), "text": [text, text.lower(), "LG", "", " "]})
    found = alswr.similar(table, text_col="text", threshold=1, **options)
    assert found.rows() == [(0, 1, 1, 1.0), (1, 1, 0, 1.0)]
