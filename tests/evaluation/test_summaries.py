"""The pages of `svd` and `cluster`."""

import re

import numpy as np
import polars as pl
import pytest

import alswr
from tests.models.kinds import TRAIN
from tests.support.clusters import DOCUMENTS, blobs

TITLES = pl.DataFrame({"item": range(25), "title": [f"<b>Film {n}</b>" for n in range(25)]})


def rows_of(page):
    return [re.findall(r"<bdi>(.*?)</bdi>", row) for row in page.read_text().split("<tr>")[2:]]


@pytest.mark.mpi
def test_each_cluster_is_named_by_its_terms_and_documents(comm, folder):
    alswr.cluster(DOCUMENTS, text_col="text", clusters=3, report=folder / "r.html", comm=comm)
    named = {"".join(sorted(row[-3:])): set(row[:2]) for row in rows_of(folder / "r.html")}
    assert named == {"adg": {"oil", "crude"}, "beh": {"wheat", "grain"}, "cfi": {"bank", "rate"}}


@pytest.mark.parametrize(
    ("function", "options", "charts"),
    [
        (alswr.svd, {"rank": 3}, 3),
        (alswr.cluster, {"clusters": 3, "of": "users"}, 2),
        (alswr.cluster, {"clusters": 3, "method": "spectral"}, 3),
    ],
)
def test_titles_stay_text(function, options, charts, tmp_path):
    function(TRAIN, report=tmp_path / "r.html", items=TITLES, **options)
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;Film" in page and "<b>Film" not in page
    assert page.count("data:image/svg+xml") == charts


def test_a_stream_shows_the_rows_nearest_to_each_centroid(tmp_path):
    rows = blobs(3000, 1, 2)[0]
    found = alswr.cluster(rows, method="streaming", clusters=2, report=tmp_path / "r.html")
    nearest = found.sort("distance").group_by("cluster").first()["id"].cast(pl.String)
    assert {row[0] for row in rows_of(tmp_path / "r.html")} == set(nearest)


def test_a_page_that_cannot_be_written_stops_the_job_first(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(alswr.InputError, match="is not a web page"):
        alswr.svd(np.eye(3), report=path, output=tmp_path / "m.h5")
    assert [own.name for own in tmp_path.iterdir()] == ["notes.txt"]
