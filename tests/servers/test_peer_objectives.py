"""The presets and the Spark folder against the real Spark, in local mode, and the real implicit.

Each peer ends with a solve of one side against the other. If a preset has the peer's objective, our
half-step against the peer's fixed side gives the peer's own vectors.
"""

import os
import shutil
import sys

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import alswr
from alswr.compat.spark import is_spark_model, read_spark_sides
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import prepare_regressors
from alswr.models.als.halfstep import HalfStep, needs_eigenbasis
from tests.support import run_alswr

pytestmark = pytest.mark.server

USERS, ITEMS, FACTORS = 60, 40, 6


def ratings(choices):
    random = np.random.default_rng(5)
    cells = random.choice(USERS * ITEMS, 700, replace=False)
    values = random.choice(np.array(choices, np.float32), len(cells))
    return pl.DataFrame({"user": cells // ITEMS, "item": cells % ITEMS, "rating": values})


def half_step(model, rows, fixed):
    """Solve the rows against these vectors, under the objective that the preset gave the model."""
    table = Factors.of(fixed, np.zeros(len(fixed)))
    implicit, solved = model.objective.implicit, Factors.zeros(len(rows), FACTORS)
    rotated = needs_eigenbasis(FACTORS, model.objective, "cholesky")
    held = prepare_regressors(
        model.group, table, np.asarray, implicit=implicit, diagonalise=rotated
    )
    HalfStep(model.group.threads, rows, FACTORS, model.objective, "cholesky").solve(held, solved)
    return solved.unpadded


def distance(ours, theirs):
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        session = sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        yield session
        session.stop()


def spark_frame(spark, table, path):
    table.write_parquet(path)
    return spark.read.parquet(str(path))


def spark_predictions(spark, model, table, path):
    rows = model.transform(spark_frame(spark, table, path)).orderBy("user", "item").collect()
    return np.array([row.prediction for row in rows])


@pytest.mark.parametrize(
    ("choices", "ours", "theirs"),
    [
        ([0, 1, 2.5, 4, 5], {"explicit": True}, {}),
        ([-3, -1, 0, 1, 2, 9], {"implicit": True, "alpha": 3}, {"implicitPrefs": True, "alpha": 3}),
        ([0, 1, 2.5, 4, 5], {"explicit": True, "nonnegative": True}, {"nonnegative": True}),
        (
            [-2, 1, 2, 9],
            {"implicit": True, "nonnegative": True, "reg": 0.05},
            {"implicitPrefs": True, "nonnegative": True, "regParam": 0.05},
        ),
    ],
    ids=["explicit", "dislikes", "nonnegative", "implicit nonnegative"],
)
def test_preset_spark(spark, tmp_path, choices, ours, theirs):
    from pyspark.ml.recommendation import ALS

    table, saved = ratings(choices), tmp_path / "saved"
    als = ALS(rank=FACTORS, maxIter=2, numUserBlocks=2, numItemBlocks=2, seed=1, **theirs)
    fitted = als.fit(spark_frame(spark, table, tmp_path / "ratings.parquet"))
    fitted.save(str(saved))
    model = alswr.train(table, preset="spark", factors=FACTORS, iterations=1, **ours)
    assert is_spark_model(saved)
    users, items = (side.factors.unpadded for side in read_spark_sides(model.group, saved))
    assert users.tolist() == [row.features for row in fitted.userFactors.orderBy("id").collect()]
    if "nonnegative" in ours:
        assert (users == 0).mean() > 0.1  # so the bound matters
    assert distance(half_step(model, model.seen, items), users) < 1e-4

    # Started from Spark's folder, an iteration is the same two half-steps as Spark's third.
    options = {"preset": "spark", "solver": "cholesky", "iterations": 1, **ours}
    further = als.setMaxIter(3).fit(spark.read.parquet(str(tmp_path / "ratings.parquet")))
    expected = spark_predictions(spark, further, table["user", "item"], tmp_path / "pairs.parquet")
    warm = alswr.train(table, init=saved, **options)
    scores = warm.user_factors @ warm.item_factors.T
    assert (
        distance(scores[tuple(table["user", "item"].sort("user", "item").to_numpy().T)], expected)
        < 1e-3
    )

    # The check can tell objectives apart: here the penalty ignores the counts.
    other = alswr.train(table, preset="spark", factors=FACTORS, iterations=1, reg_power=0, **ours)
    assert distance(half_step(other, other.seen, items), users) > 1e-2


@pytest.mark.parametrize(("implicit", "ranks"), [(False, 2), (True, None)])
def test_spark_predicts_what_we_do(spark, tmp_path, implicit, ranks):
    from pyspark.ml.recommendation import ALSModel

    table = ratings([1, 2, 3, 4, 5]).with_columns(pl.col("user") * 70_000_000 - 2**31)
    model = alswr.train(table, factors=FACTORS, reg=0.1, iterations=3, implicit=implicit)
    model.save(tmp_path / "model.h5")
    words = "export", tmp_path / "model.h5", "-o", tmp_path / "exported", "--format", "spark"
    run_alswr(*words, ranks=ranks)
    loaded = ALSModel.load(str(tmp_path / "exported"))
    assert loaded.rank == FACTORS + (0 if implicit else 2)

    pairs = table["user", "item"].sort("user", "item")
    theirs = spark_predictions(spark, loaded, pairs, tmp_path / "pairs.parquet")
    theirs = theirs if implicit else theirs.clip(1, 5)
    np.testing.assert_allclose(theirs, model.predict(pairs)["prediction"], atol=1e-5)
    lists = loaded.recommendForAllUsers(3).orderBy("user").collect()
    best = [entry.item for row in lists for entry in row.recommendations]
    assert best == model.recommend(top=3, include_seen=True)["item"].to_list()


@pytest.mark.parametrize("options", [{}, {"reg": 0.3, "alpha": 4.0}])
def test_preset_implicit(options):
    als = pytest.importorskip("implicit.cpu.als")
    from threadpoolctl import threadpool_limits

    table = ratings([-2, 0.5, 1, 3, 20])
    matrix = sparse.csr_matrix((table["rating"].to_numpy(), table["user", "item"].to_numpy().T))
    names = {"reg": "regularization", "alpha": "alpha"}
    settings = {names[name]: value for name, value in options.items()}
    with threadpool_limits(1):
        peer = als.AlternatingLeastSquares(
            FACTORS, use_cg=False, iterations=3, random_state=1, num_threads=1, **settings
        )
        peer.fit(matrix, show_progress=False)

    def solved_items(preset):  # implicit solves its items last, so they are our users here
        model = alswr.train(
            matrix.T, implicit=True, preset=preset, factors=FACTORS, iterations=1, **options
        )
        return half_step(model, model.seen, peer.user_factors)

    assert distance(solved_items("implicit"), peer.item_factors) < 1e-4
    assert distance(solved_items("spark"), peer.item_factors) > 1e-2
