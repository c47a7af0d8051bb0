"""The data and the values are those of Mahout's own test suites, unless a test says otherwise."""

import pytest
from pytest import approx

from alswr.errors import InputError
from tests.support.mahout_files import indicators_in, lines_in, run

pytestmark = pytest.mark.mpi

P, Q, R, S = 1.7260924347106847, 0.6795961471815897, 4.498681156950466, 5.545177444479561
T, V, W = 6.730116670092563, 2.9110316603236868, 2.231435513142097
Y, Z = 1.184939225613002, 0.13844293808390518

FOUR = "iphone ipad nexus galaxy"
BUYS = {"u1": "iphone ipad", "u2": "nexus galaxy", "u3": "surface", "u4": "iphone galaxy"}
VIEWS = {"u1": FOUR, "u2": FOUR, "u3": "surface nexus", "u4": "iphone ipad galaxy"}
CATEGORIES = {
    "u1": "phones acc",
    "u2": "phones tablets acc",
    "u3": "acc",
    "u4": "phones tablets soap",
}


def listed(**rows):
    """Each row is given as {score: its ids}."""
    return {
        name: approx({other: score for score, ids in own.items() for other in ids.split()})
        for name, own in rows.items()
    }


SELF = listed(
    iphone={P: "ipad"}, ipad={P: "iphone"}, nexus={P: "galaxy"}, galaxy={P: "nexus"}, surface={}
)
CROSS = listed(
    iphone={P: FOUR},
    galaxy={P: FOUR},
    ipad={Q: FOUR},
    nexus={Q: FOUR},
    surface={R: "surface", Q: "nexus"},
)


def log(events, form="{user},{item}"):
    pairs = [(user, item) for user, items in events.items() for item in items.split()]
    return "".join(form.format(user=user, item=item) + "\n" for user, item in pairs)


def without(table, key):
    return {name: own for name, own in table.items() if name != key}


@pytest.fixture
def indicators(group, folder):
    def run_with(flags):
        run(group, f"spark-itemsimilarity -o {folder}/out {flags}")
        names = "similarity-matrix", "cross-similarity-matrix"
        return tuple(indicators_in(folder / "out" / name) for name in names)

    return run_with


@pytest.fixture
def cross(indicators, write):
    return lambda first, second, flags="": indicators(
        f"-i {write('a', log(first))} -i2 {write('b', log(second))} {flags}"
    )


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        ("{user},ACTION,{item}", "-id , -fc 1 -ic 2"),
        ("{user}\tACTION {item}", "-fc 1 -ic 2"),
        ("2014-06-23 14:46\t{user}\tACTION\tsome text\t{item}", r"-id '\t' -rc 1 -fc 2 -ic 4"),
        ("{user} :: {item}::ACTION", r"-id '\s*::\s*' -fc 2"),
    ],
)
def test_one_log_of_several_actions(indicators, write, form, flags):
    actions = {"buy": BUYS, "view": VIEWS, "other": {"u9": "ipad"}}
    text = "".join(log(events, form.replace("ACTION", name)) for name, events in actions.items())
    assert indicators(f"-i {write('log', text)} -f1 buy -f2 view {flags}") == (SELF, CROSS)


def test_files_are_found_by_pattern(indicators, write, folder):
    write("a/one.tsv", log(without(BUYS, "u4")))
    write("a/deeper/two.tsv", log({"u4": BUYS["u4"]}) * 2)
    write("a/notes.tsv.txt", "u9,ipad\n")
    flags = rf"-i2 {write('b', log(VIEWS))} -fp '.*\.tsv'"
    assert indicators(f"-i {folder}/a --recursive {flags}") == (SELF, CROSS)
    assert indicators(f"-i {folder}/a,{folder}/a/deeper {flags}") == (SELF, CROSS)
    assert indicators(f"-i {folder}/a {flags}") != (SELF, CROSS)
    with pytest.raises(InputError, match="matches --filenamePattern"):
        indicators(f"-i {folder}/a")


def test_users_of_either_action_count(cross):
    found = cross(without(BUYS, "u3"), VIEWS)
    assert found == (without(SELF, "surface"), without(CROSS, "surface"))
    buys, views = {1: "tv", 2: "tv", 3: "pen"}, {1: "hdmi", 2: "hdmi", 3: "ink", 4: "ink"}
    assert cross(buys, views)[1] == listed(tv={S: "hdmi"}, pen={P: "ink"})


def test_categories(cross):
    assert cross(BUYS, CATEGORIES)[1] == listed(
        iphone={P: "acc soap phones"},
        ipad={Q: "acc phones"},
        nexus={P: "tablets", Q: "acc phones"},
        galaxy={S: "tablets", P: "soap phones acc"},
        surface={Q: "acc"},
    )
    assert cross(BUYS, without(CATEGORIES, "u3"))[1] == listed(
        iphone={P: "soap phones"},
        ipad={P: "acc", Q: "phones"},
        nexus={P: "acc tablets", Q: "phones"},
        galaxy={S: "tablets", P: "soap phones"},
        surface={},
    )
    own, other = cross(BUYS, {**CATEGORIES, "u5": "soap"})
    assert own == listed(
        iphone={W: "ipad", Z: "galaxy"},
        ipad={W: "iphone"},
        nexus={W: "galaxy"},
        galaxy={W: "nexus", Z: "iphone"},
        surface={},
    )
    assert other == listed(
        iphone={V: "phones", Z: "soap tablets acc"},
        ipad={Y: "acc phones"},
        nexus={W: "tablets", Y: "acc phones"},
        galaxy={T: "tablets", V: "phones", Z: "soap acc"},
        surface={Y: "acc"},
    )


def test_ties_go_to_the_lower_column(cross):
    first = {0: "a b", 1: "c d", 2: "e", 3: "a d"}
    second = {0: "1 2", 1: "0 1 2", 2: "2", 3: "0 1 3"}
    same = {"b": {Q: "1 2"}, "e": {Q: "2"}}
    assert cross(first, second)[1] == listed(
        a={P: "1 2 3"}, c={P: "0", Q: "1 2"}, d={S: "0", P: "1 2 3"}, **same
    )
    assert cross(first, second, "-m 2")[1] == listed(
        a={P: "1 2"}, c={P: "0", Q: "1"}, d={S: "0", P: "1"}, **same
    )


def test_delimiters_and_bare_rows(group, folder, write):
    job = f"spark-itemsimilarity -i {write('a', log(BUYS))} -o {folder}/out"
    run(group, f"{job} --omitStrength -rd = -ma local[4] -D:spark.x=1")
    assert [path.name for path in (folder / "out").iterdir()] == ["similarity-matrix"]
    lines = ["galaxy=nexus", "ipad=iphone", "iphone=ipad", "nexus=galaxy", "surface"]
    assert lines_in(folder / "out/similarity-matrix") == lines
    with pytest.raises(InputError, match="the id 'galaxy' holds 'x'"):
        run(group, f"{job} -td x")
    with pytest.raises(InputError, match="has no row with the action 'buy'"):
        run(group, f"{job} -rc 1 -ic 2 -fc 0 -f1 buy")
    with pytest.raises(InputError, match="is not a regular expression"):
        run(group, f"{job} -id '('")


def test_a_heavy_user_is_sampled_not_dropped(cross):
    """Mahout keeps none of u1's items."""
    own, _ = cross({"u1": "a b c d e", "u2": "f"}, {"u2": "f"}, "-mppu 4")
    assert sorted(map(len, own.values())) == [0, 0, 3, 3, 3, 3]


@pytest.fixture
def similar_rows(group, folder, write):
    def run_on(text, flags=""):
        run(group, f"spark-rowsimilarity -i {write('rows', text)} -o {folder}/out {flags}")
        return folder / "out"

    return run_on


def test_rows(similar_rows):
    """31 words. Rows a and b share 13 of 14, b and c 13 of 14 and 15, and d and e 8 of 9."""
    words = {
        "a": range(14),
        "b": range(1, 15),
        "c": range(2, 17),
        "d": range(21, 30),
        "e": range(22, 31),
        "f": range(17, 21),
    }
    text = "".join(
        f"{row}\t{' '.join(f'w{n}:{n + 1}' for n in own)}\n" for row, own in words.items()
    )
    found = indicators_in(similar_rows(text + "g\nh\tw1:0\n"))
    assert found["b"] == approx({"a": 27.87301122947484, "c": 23.42278065550721})
    assert found["d"] == approx({"e": 22.936393049704463})
    assert found["f"] == found["g"] == found["h"] == {}


def test_without_strengths_a_colon_is_part_of_a_token(similar_rows):
    text = "d1\t12:30 lunch\nd2\t12:30 gym\nd3\t12:45 tea\n"
    assert lines_in(similar_rows(text, "-os")) == ["d1\td2", "d2\td1", "d3"]
    lines = lines_in(similar_rows(text, "-cd ="))
    assert float(lines[0].removeprefix("d1\td2=")) == approx(Z)
    with pytest.raises(InputError, match="line 2: the value 'x'"):
        similar_rows("a\tb:1 c\nd\te:2 f:x\n")
