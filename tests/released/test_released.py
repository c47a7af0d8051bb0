"""Models that a release saved open whole, and answer as they did then."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.parallel.frames import gather_frame
from tests.released.models import answers, figures

SAVED = sorted(Path(__file__).parent.glob("version*/*.h5"))


@pytest.mark.mpi
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_answers_are_those_of_the_release(path, is_saved_again, comm, folder):
    expected = json.loads(path.with_suffix(".json").read_text())
    model = alswr.load(path, comm=comm)
    if is_saved_again:
        model.save(folder / "again.h5")
        model = alswr.load(folder / "again.h5", comm=comm)
    found = answers(path.stem, model)
    for question, columns in expected["tables"].items():
        table = gather_frame(model.group, found[question])
        assert_frame_equal(table, pl.DataFrame(columns), check_dtypes=False, abs_tol=2e-5)
    assert figures(path.stem, model) == pytest.approx(expected["figures"], abs=1e-5)


def test_every_released_kind_has_its_files():
    assert len(SAVED) >= 8
