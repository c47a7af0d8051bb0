"""Our output beside that of Mahout's own jars, on MovieLens. .ci/services/mahout.sh fetches them.

Mahout samples at random and settles ties in hash order, so the caps are lifted, and where a cut
may fall in a tie the scores are compared rather than the ids.
"""

import os
import shlex
import subprocess
from collections import defaultdict

import polars as pl
import pytest
from numpy.testing import assert_allclose

from alswr.parallel.group import Group
from tests.support import real_data
from tests.support.mahout_files import pairs_in, recommendations_in, run

pytestmark = pytest.mark.server

CLASSES = {
    "recommenditembased": "item.RecommenderJob",
    "itemsimilarity": "similarity.item.ItemSimilarityJob",
}
# Otherwise Hadoop looks only every few seconds whether a step has ended.
POLLING = [
    f"-Dmapreduce.client.{name}.pollinterval=20" for name in ("completion", "progressmonitor")
]


@pytest.fixture
def ratings():
    ratings = pl.read_csv(real_data("ml-latest-small/ratings.csv"))
    return ratings.rename({"userId": "user", "movieId": "item"})


@pytest.fixture
def both(tmp_path, monkeypatch):
    """both(ratings, command) runs it here and in Mahout, and gives the two working folders."""
    jars = os.environ.get("ALSWR_TEST_MAHOUT_JARS")
    if not jars:
        pytest.skip("no Mahout: run .ci/services/mahout.sh start")

    def run_both(ratings, command):
        ratings.write_csv(tmp_path / "in", include_header=False)
        command += " -i ../in -o out"
        job, *words = shlex.split(command)
        folders = tmp_path / "ours", tmp_path / "theirs"
        for folder in folders:
            folder.mkdir()
        monkeypatch.chdir(folders[0])
        run(Group(None), command)
        java = [os.environ["ALSWR_TEST_MAHOUT_JAVA"], "-cp", f"{jars}/*"]
        java.append(f"org.apache.mahout.cf.taste.hadoop.{CLASSES[job]}")
        hadoop = [*POLLING, f"-Dhadoop.tmp.dir={tmp_path}/hadoop"]
        subprocess.run([*java, *hadoop, *words], cwd=folders[1], check=True, timeout=200)
        return folders

    return run_both


def popular(ratings):
    """The 138 films with 100 ratings or more, which Mahout gets through in seconds."""
    return ratings.filter(pl.len().over("item") >= 100)


def assert_same_lists(ours, theirs):
    """An item that only Mahout lists must tie with the last of ours."""
    assert theirs and ours.keys() == theirs.keys()
    for user, items in theirs.items():
        scores, own = list(items.values()), list(ours[user].values())
        assert_allclose(scores, own, rtol=1e-5)
        assert_allclose(scores, [ours[user].get(item, own[-1]) for item in items], rtol=1e-5)


def assert_same_pairs(ours, theirs):
    assert theirs and ours.keys() == theirs.keys()
    assert_allclose([ours[pair] for pair in theirs], list(theirs.values()), rtol=1e-5)


def test_all_of_movielens(both, ratings):
    flags = "-s SIMILARITY_LOGLIKELIHOOD -tr 0.97 -m 9999 -mpiis 9999 -b true -n 100"
    folders = both(ratings, f"recommenditembased {flags} -opfsm pairs")
    assert_same_pairs(*(pairs_in(folder / "pairs") for folder in folders))
    assert_same_lists(*(recommendations_in(folder / "out") for folder in folders))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("COOCCURRENCE", "-b true -tr 40 -m 999"),
        ("LOGLIKELIHOOD", "-b true -mp 20 -m 999"),
        ("TANIMOTO_COEFFICIENT", "-tr 0.25 -m 999"),
        ("CITY_BLOCK", "-m 999"),
        ("COSINE", "-m 20"),
        ("PEARSON_CORRELATION", "-m 20"),
        ("EUCLIDEAN_DISTANCE", "-m 999"),
    ],
)
def test_each_measure(both, ratings, name, flags):
    command = f"recommenditembased -s SIMILARITY_{name} -mxp 999 -n 999 -opfsm pairs {flags}"
    folders = both(popular(ratings), command)
    assert_same_pairs(*(pairs_in(folder / "pairs") for folder in folders))
    assert_same_lists(*(recommendations_in(folder / "out") for folder in folders))


def test_default_pruning_differs_only_by_seen_items(both, ratings):
    ratings = popular(ratings)
    folders = both(ratings, "recommenditembased -s SIMILARITY_COSINE -n 999")
    ours, theirs = (recommendations_in(folder / "out") for folder in folders)
    seen = set(ratings.select("user", "item").iter_rows())
    unseen = {u: {i: s for i, s in own.items() if (u, i) not in seen} for u, own in theirs.items()}
    assert unseen != theirs
    assert_same_lists(ours, {user: own for user, own in unseen.items() if own})


def test_filter_files(both, ratings, tmp_path):
    ratings = popular(ratings)
    grid = ratings.select("user").unique().join(ratings.select("item").unique(), how="cross")
    for name, step in (("denied", 3), ("allowed", 2)):
        pairs = grid.filter((pl.col("user") + pl.col("item")) % step == 0, pl.col("user") < 300)
        pairs.write_csv(tmp_path / name, include_header=False)
    flags = f"-s SIMILARITY_COSINE -b true -m 999 -n 5 -f {tmp_path}/denied -uif {tmp_path}/allowed"
    folders = both(ratings, f"recommenditembased {flags}")
    assert_same_lists(*(recommendations_in(folder / "out") for folder in folders))


def test_each_items_best_similarities(both, ratings):
    def best_of_each(pairs):
        scores = defaultdict(list)
        for pair, score in pairs.items():
            for item in pair:
                scores[item].append(score)
        return [score for item in sorted(scores) for score in sorted(scores[item])[-10:]]

    ratings = ratings.filter(pl.len().over("item") >= 10)
    folders = both(ratings, "itemsimilarity -s SIMILARITY_LOGLIKELIHOOD -m 10 -mppu 9999")
    ours, theirs = (best_of_each(pairs_in(folder / "out")) for folder in folders)
    assert theirs
    assert_allclose(ours, theirs, rtol=1e-5)
