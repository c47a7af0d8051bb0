"""A fit with next to no penalty is sound, or is refused."""

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.models.als.fitting import FitState, _reason_to_stop
from alswr.models.als.objective import Objective


@pytest.mark.parametrize("reg", [0, 1e-9])
@pytest.mark.parametrize("iterations", [1, 4, None])
def test_a_ruined_fit_is_never_saved(reg, iterations, folder):
    data = alswr.generate(users=200, items=1500, ratings=12_000)
    user, item, value = data.columns[:3]
    data = data.select(user, item, rating=pl.col(value) * 100)
    settings = {"explicit": True, "factors": 48, "reg": reg, "iterations": iterations}
    try:
        model = alswr.train(data, output=folder / "m.h5", **settings)
    except alswr.InputError as error:
        assert "raise reg=" in str(error) and not list(folder.iterdir())
    else:
        errors = model.predict(data)["prediction"] - data["rating"]
        assert np.square(errors.to_numpy()).mean() < data["rating"].var()


def test_a_rising_loss_has_not_converged():
    objective = Objective(implicit=False, reg=1, reg_power=1)
    assert not _reason_to_stop(FitState(objective, loss=[120, 100, 100.5]), None)
    assert _reason_to_stop(FitState(objective, loss=[120, 100, 99.99]), None)
