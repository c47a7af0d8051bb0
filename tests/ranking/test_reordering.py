"""--boost and --max-per against plain Python over whole rankings, for every kind of model."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.parallel.frames import gather_frame
from tests.models.kinds import FITS, TRAIN

_random = np.random.default_rng(1)
GENRES = {n: list(_random.choice(list("abcd"), n % 3, replace=False)) for n in range(23)}
DETAILS = pl.DataFrame(
    {
        "item": list(GENRES),
        "genres": ["|".join(own) or None for own in GENRES.values()],
        "year": [1990 + n // 4 for n in GENRES],
    }
)
RULES = {"boost": ["genres=a:3", "year<1992:0.25"], "max_per": ["genres=2", "year=1"]}


def reordered(ranking, top, boost=(), max_per=()):
    """From a whole ranking's (item, score, is popular), by the rules above."""

    def lifted(item, score):
        factor = 3 if boost and "a" in GENRES.get(item, ()) else 1
        factor *= 0.25 if boost and item < 8 else 1
        return score * factor if score > 0 else score / factor

    used, kept = Counter(), []
    rows = [(popular, -np.float32(lifted(item, score)), item) for item, score, popular in ranking]
    for popular, score, item in sorted(rows):
        groups = [*GENRES[item], item // 4] if max_per and item in GENRES else []
        if all(used[own] < (2 if isinstance(own, str) else 1) for own in groups):
            used.update(groups)
            kept.append((item, None if popular else pytest.approx(-score, rel=1e-5)))
    return kept[:top]


@pytest.mark.mpi
def test_lists_are_the_head_of_the_whole_ranking(comm):
    check_lists(FITS["bestsellers"](TRAIN, comm))


@pytest.mark.parametrize("name", ["als explicit", "cooccurrence", "hybrid"])
def test_so_are_those_of_every_scorer(name):
    check_lists(FITS[name](TRAIN))


def check_lists(model):
    users, shares = [999, *range(12)], model.popularity() / model.users.total
    asked = {"users": users, "items": DETAILS, "filter": "year!=1993"}
    whole = gather_frame(model.group, model.recommend(top=25, **asked))
    for top, names in [(1, RULES), (4, ["boost"]), (3, ["max_per"]), (9, RULES)]:
        rules = {name: RULES[name] for name in names}
        found = gather_frame(model.group, model.recommend(top=top, **asked, **rules))
        for user in users[model.kind == "hybrid" :]:
            ranking = [
                (item, score if source == "model" else shares[item], source != "model")
                for item, score, source in whole.filter(user=user)["item", "score", "source"].rows()
            ]
            own = found.filter(user=user)
            listed = own.select("item", pl.when(source="model").then("score")).rows()
            assert listed == reordered(ranking, top, **rules)
            assert own["rank"].to_list() == list(range(1, len(own) + 1))
            assert own["score"].is_sorted(descending=True)


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["cooccurrence", "interactions"])
def test_neighbours_follow_the_same_rules(name, comm, group):
    source = TRAIN if name == "interactions" else FITS[name](TRAIN, comm)

    def similar(**options):
        return gather_frame(group, alswr.similar(source, comm=comm, items=DETAILS, **options))

    whole = similar(top=25, deny=[3])
    for top, ids in [(1, None), (8, [7, 2, 20])]:
        found = similar(top=top, deny=[3], id=ids, **RULES)
        assert found.schema == whole.schema
        assert found["id"].unique(maintain_order=True).to_list() == (ids or list(range(25)))
        for item in ids or range(25):
            ranking = [(*row, False) for row in whole.filter(id=item)["neighbor", "score"].rows()]
            expected = reordered(ranking, top, **RULES)
            assert found.filter(id=item)["neighbor", "score"].rows() == expected


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["3", "3.0", "$4", None, None], [0, 2, 3, 4]),
        (["a, b", "b", "c", "c; a", "A"], [0, 2, 4]),
        (["007", "7", "7", "", "007"], [0, 1, 3]),
        (["2026-01-01", "2026-01-02", "2026-01-01", "2026-02-01", None], [0, 1, 3, 4]),
    ],
)
def test_a_quota_counts_values_as_a_filter_reads_them(cells, right):
    rows = pl.DataFrame(
        [(u, i) for u in range(5) for i in range(5 - u)], ["user", "item"], orient="row"
    )
    details = pl.DataFrame({"item": range(5), "field": cells})
    found = FITS["bestsellers"](rows).recommend(user="new", items=details, max_per="field=1")
    assert found["item"].to_list() == right


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"boost": "genres=a"}, "FIELD=VALUE:X"),
        ({"boost": "genres=a:0"}, "FIELD=VALUE:X"),
        ({"boost": "genres=a:nan"}, "FIELD=VALUE:X"),
        ({"boost": "genres:2"}, "FIELD=VALUE:X"),
        ({"boost": "colour=a:2"}, "boost.*no such column"),
        ({"max_per": "genres=0"}, "FIELD=N"),
        ({"max_per": "colour=1"}, "max_per.*no such column"),
        ({"max_per": "genres=1", "items": None}, "need the details"),
    ],
)
def test_a_wrong_rule_is_named(wrong, message):
    with pytest.raises(alswr.InputError, match=message):
        FITS["bestsellers"](TRAIN).recommend(user=1, **{"items": DETAILS, **wrong})
