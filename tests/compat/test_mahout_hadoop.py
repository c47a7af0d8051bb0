"""The data and the values are those of Mahout's own test suites, unless a test says otherwise."""

import numpy as np
import pytest
from pytest import approx

from alswr.compat.mahout import hadoop, writing
from alswr.compat.mahout.sampling import capped_columns
from alswr.data.building import build_matrix
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from tests.support.mahout_files import lines_in, pairs_in, recommendations_in, run

pytestmark = pytest.mark.mpi

R = "1,1,5 1,2,5 1,3,2 2,1,2 2,3,3 2,4,5 3,2,5 3,4,3 4,1,3 4,4,5"
TANIMOTO = "-s SIMILARITY_TANIMOTO_COEFFICIENT"
COUNTS = "-s SIMILARITY_COOCCURRENCE"


@pytest.fixture
def job(group, folder, write):
    """job(name, rows, flags, someFile=rows) runs it and gives its output. Spaces end lines."""

    def run_on(name, rows, flags, **files):
        for flag, own in {"input": rows, **files}.items():
            flags += f" --{flag} {write(flag, own.replace(' ', chr(10)))}"
        run(group, f"{name} -o {folder}/out {flags}")
        return folder / "out"

    return run_on


@pytest.fixture
def recommend(job):
    return lambda *given, **files: recommendations_in(job("recommenditembased", *given, **files))


@pytest.fixture
def compare(job):
    return lambda *given: pairs_in(job("itemsimilarity", *given))


def test_weighted_means_and_their_pairs(job, folder, group, monkeypatch):
    for module in (hadoop, writing):
        monkeypatch.setattr(module, "BLOCK_ENTRIES", 1)
    out = job("recommenditembased", R, f"{TANIMOTO} -opfsm {folder}/new/pairs")
    assert lines_in(out)[0] == "1\t[4:4.25]"
    assert recommendations_in(out) == {
        1: approx({4: 4.25}),
        2: approx({2: 3.3}),
        3: approx({3: 29 / 7, 1: 11 / 3}),
        4: approx({2: 4, 3: 39 / 11}),
    }
    parts = [f"part-r-{rank:05}" for rank in range(group.size)]
    assert sorted(path.name for path in out.iterdir())[1:] == ["_SUCCESS", *parts]
    assert pairs_in(folder / "new/pairs") == approx(
        {(1, 2): 1 / 4, (1, 3): 2 / 3, (1, 4): 1 / 2, (2, 3): 1 / 3, (2, 4): 1 / 4, (3, 4): 1 / 4}
    )


def test_boolean_sums(job):
    out = job("recommenditembased", R, f"--booleanData {COUNTS}", usersFile="3 oops 99")
    assert lines_in(out) == ["3\t[1:3.0,3:2.0]"]


def test_filter_files(recommend):
    found = recommend(R, f"{TANIMOTO} -n 1", usersFile="4", filterFile="4,2 9,9")
    assert found == {4: approx({3: 39 / 11})}
    assert recommend(R, f"{TANIMOTO} -n 1", itemsFile="1") == {3: approx({1: 11 / 3})}
    assert recommend(R, TANIMOTO, userItemFile="3,1 3,2 4\t3", filterFile="") == {
        3: approx({1: 11 / 3}),
        4: approx({3: 39 / 11}),
    }
    for empty in ("usersFile", "itemsFile", "userItemFile"):
        assert recommend(R, TANIMOTO, **{empty: ""}) == {}


def test_a_mean_needs_two_votes(recommend):
    """User 0's ratings of 1 and 3 vote by counts: 1 and 9 for item 1, 5 and 5 for item 2."""

    def scores(meetings):
        pairs = [pair for pair, count in meetings.items() for _ in range(count)]
        rows = [f"{user},{item}" for user, pair in enumerate(pairs, 1) for item in pair]
        return recommend(" ".join(["0,8,1", "0,9,3", *rows]), COUNTS)[0]

    meetings = {(8, 1): 1, (9, 1): 9, (9, 2): 5}
    assert scores({**meetings, (8, 2): 5}) == approx({1: 2.8, 2: 2.0})
    assert scores(meetings) == approx({1: 2.8})


def test_the_strongest_items_vote_and_the_others_stay_seen(recommend):
    """Mahout would give user 1 the items 3 and 4 back."""
    others = " ".join(f"2,{item}" for item in range(1, 7))
    rows = f"1,1,5 1,2,4 1,3,1 1,4,0 1,5,-4 {others}"
    assert recommend(rows, f"{COUNTS} -mxp 2") == {1: approx({6: 5 / 3})}
    assert recommend(rows, COUNTS) == {1: approx({6: 6 / 4})}
    assert recommend(rows, f"{COUNTS} -mxp 1") == {}


def test_an_item_votes_through_its_own_list(recommend):
    """Item 3 lists item 1, whose own list of one holds item 2."""
    rows = "1,1 1,2 2,1 2,2 3,1 3,3 4,1 5,3"
    found = recommend(rows, f"{COUNTS} -b true -m 1", usersFile="4 5")
    assert found == {4: {2: 2}, 5: {1: 1}}


def test_cosine_pairs(compare):
    found = compare("1,2,1 1,3,2 2,1,1 2,3,1 3,4,1", "-s SIMILARITY_COSINE")
    assert found == approx({(1, 3): 5**-0.5, (2, 3): 2 * 5**-0.5})


def test_a_pair_is_listed_if_either_item_keeps_it(compare):
    rows = "1,1 1,3 2,2 2,3 3,1 3,2 4,1 4,2 4,3 5,2 6,1 6,2"
    assert compare(rows, f"{TANIMOTO} -m 1") == approx({(1, 2): 0.5, (1, 3): 0.4})
    assert compare(rows, f"{TANIMOTO} -tr 0.4") == approx({(1, 2): 0.5, (1, 3): 0.4})


@pytest.mark.parametrize(
    ("name", "x", "y", "expected"),
    [
        ("COOCCURRENCE", "0100110101110", "1000101111111", 5),
        ("TANIMOTO_COEFFICIENT", "0100110101110", "1000101111111", 0.454545455),
        ("TANIMOTO_COEFFICIENT", "10110", "00110", 2 / 3),
        ("CITY_BLOCK", "0100110101110", "1000101111111", 0.142857143),
        ("LOGLIKELIHOOD", "0100110101110", "1000101111111", 0.03320155369284261),
        ("LOGLIKELIHOOD", "100000", "110000", 1 - 1 / (1 + 2.6341457841558764)),
        ("COSINE", "0200830601220", "3000702213211", 0.769846046),
        ("PEARSON_CORRELATION", "0200830601121", "3000702213243", 0.5303300858899108),
        ("EUCLIDEAN_DISTANCE", "0200830601121", "3000702213244", 0.11268865367232477),
    ],
)
def test_measures(compare, name, x, y, expected):
    """Item 3 makes every column a user."""
    rows = [
        f"{user},1,{a} {user},2,{b} {user},3" for user, (a, b) in enumerate(zip(x, y, strict=True))
    ]
    assert compare(" ".join(rows), f"-s SIMILARITY_{name}")[1, 2] == approx(expected)


@pytest.mark.parametrize(
    ("cells", "llr"),
    [((1, 0, 0, 1), 2.772589), ((10, 0, 0, 10), 27.72589), ((5, 1995, 0, 100000), 39.33052)],
)
def test_llr_is_squashed_before_the_threshold(compare, cells, llr):
    kinds = np.repeat(["{0},1 {0},2", "{0},1", "{0},2", "{0},3"], cells).tolist()
    rows = " ".join(kind.format(user) for user, kind in enumerate(kinds))
    flags, squashed = "-s SIMILARITY_LOGLIKELIHOOD -mppu 200000", llr / (1 + llr)
    assert compare(rows, f"{flags} -tr {squashed - 1e-4}") == approx({(1, 2): squashed})
    assert compare(rows, f"{flags} -tr {squashed + 1e-4}") == {}


def test_light_users_do_not_count(compare):
    rows = "1,1 1,2 2,3 2,4 3,5 4,5 4,6,0"
    found = compare(rows, "-s SIMILARITY_LOGLIKELIHOOD -mp 2")
    assert found == approx({(1, 2): 2.772589 / 3.772589, (3, 4): 2.772589 / 3.772589})
    with pytest.raises(InputError, match="no user has 3 preferences"):
        compare(rows, f"{COUNTS} -mp 3")


def test_ids_that_collide_in_mahout_stay_apart(recommend):
    ids = [1, 4294967296, 9007199254740992, 9007199254740993, -5]
    rows = [f"{user},0" for user in ids] + [f"7,{item}" for item in [0, *ids]]
    found = recommend(" ".join(rows), f"{COUNTS} -b true")
    assert found == {user: dict.fromkeys(ids, 1) for user in ids}


def test_lines_may_differ(compare):
    rows = 'userId,movieId 1,2\r  1\t3,2,more,"x 2,1\t7 2,3, 2,1,1 3,4'
    assert compare(rows, "-s SIMILARITY_COSINE") == approx({(1, 3): 5**-0.5, (2, 3): 2 * 5**-0.5})


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ("1,1,1  " * 20 + "9,1,oops", "input, line 41: the value 'oops'"),
        ("1,1 2", "line 2: the item is missing"),
        ("1,a:b", "the id 'a:b' holds ':'"),
        ("", "is empty"),
    ],
)
def test_bad_input_leaves_no_output(recommend, folder, rows, problem):
    with pytest.raises(InputError, match=problem):
        recommend(rows, COUNTS)
    assert not (folder / "out").exists()


def test_outputs_replace_nothing_else(group, recommend, folder, write):
    with pytest.raises(InputError, match="neither in the other"):
        recommend(R, f"{COUNTS} -opfsm {folder}/out/pairs")
    write("parts/part-0", "1,1\n")
    with pytest.raises(InputError, match="would overwrite the input"):
        run(group, f"itemsimilarity {COUNTS} -i {folder}/input,{folder}/parts -o {folder}/parts")


def test_sampling_caps_both_sides_and_drops_nobody(group, write):
    rows = [f"0,{n}\n" for n in range(1000)] + [f"{n},1000\n" for n in range(1, 701)]
    matrix = build_matrix(
        group, read_ratings(group, write("r", "".join(rows)), ReadOptions()), "last"
    )
    columns = capped_columns(matrix.by_user, matrix.users, matrix.items, (500, 500), -1)
    counts = group.allgatherv(columns.counts)
    assert (counts[:1000].sum(), counts[1000]) == (500, 500)
