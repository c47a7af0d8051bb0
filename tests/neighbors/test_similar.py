import io

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import alswr
from alswr.parallel.frames import gather_frame
from tests.support.similarity_twin import all_pairs, cut, skewed, without_diagonal

pytestmark = pytest.mark.mpi

FOXES = pl.DataFrame(
    {
        "id": ["quick", "slow", "cat", "dog", "blank"],
        "text": [
            "The quick brown fox",
            "The slow brown fox",
            "The quick orange cat",
            "A slow brown dog",
            None,
        ],
    }
)


@pytest.fixture
def similar(group):
    def pairs(source, **options):
        found = gather_frame(group, alswr.similar(source, comm=group.comm, **options))
        assert found.columns == ["id", "rank", "neighbor", "score"]
        return {(one, other): score for one, _, other, score in found.rows()}

    return pairs


def cells(scores, top):
    kept = cut(scores, top)
    return pytest.approx({cell: kept[cell] for cell in zip(*np.nonzero(kept), strict=True)}, 1e-5)


def test_interactions_by_items_by_users_and_against_others(similar):
    one, other = skewed(1, 40, 30, 0.3), skewed(2, 40, 30, 0.3)
    first, second = scipy.sparse.csr_array(one), scipy.sparse.csr_array(other)
    assert similar(first, top=3) == cells(without_diagonal(all_pairs(one.T, one.T, "cosine")), 3)
    users = without_diagonal(all_pairs(one, one, "jaccard"))
    assert similar(first, top=3, of="users", measure="jaccard") == cells(users, 3)
    assert similar(first, against=second, top=3) == cells(all_pairs(one.T, other.T, "cosine"), 3)
    assert similar(first, against=second, of="users") == cells(all_pairs(one, other, "cosine"), 10)


def test_the_quick_brown_fox(similar):
    found = similar(FOXES, text_col="text", weighting="count", id=["quick", "blank"])
    assert list(found.items()) == [
        (("quick", "slow"), 0.75),
        (("quick", "cat"), 0.5),
        (("quick", "dog"), 0.25),
    ]
    wanted = pl.DataFrame({"text": ["ＯＲＡＮＧＥ Cat!", "nothing"]})  # noqa: RUF001
    found = similar(wanted, against=FOXES, text_col="text", weighting="count")
    assert found == pytest.approx({(0, "cat"): 0.5**0.5})
    assert similar(pl.DataFrame({"text": ["", "?"]}), text_col=0) == {}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weighting": "bm25"},
        {"ngrams": "1-2", "min_df": 2, "max_df": 0.4},
        {"token": "char", "ngrams": "2-3", "max_terms": 40},
    ],
)
def test_text_equals_the_twin(similar, options):
    rng = np.random.default_rng(0)
    words = ["é", "żółw", "7", "007", "мир", "a", "bb", "cab", "abba", "dab", "東"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(25)]
    is_char, sizes = "token" in options, options.get("ngrams", "1")
    documents = [
        [
            ("" if is_char else " ").join(tokens[start : start + size])
            for size in range(int(sizes[0]), int(sizes[-1]) + 1)
            for start in range(len(tokens) - size + 1)
        ]
        for tokens in (text if is_char else text.split() for text in texts)
    ]
    terms = sorted(set().union(*documents))
    counts = np.array([[own.count(term) for term in terms] for own in documents])
    spread = (counts > 0).sum(0)
    kept = [t for t in np.argsort(-spread, kind="stable") if options.get("min_df", 1) <= spread[t]]
    kept = [t for t in kept if spread[t] <= 25 * options.get("max_df", 1)]
    counts, spread = (own[..., kept[: options.get("max_terms")]] for own in (counts, spread))
    weights = counts * (1 + np.log(26 / (1 + spread)))
    if "weighting" in options:
        damping = 0.3 + 0.9 * counts.sum(1, keepdims=True) / counts.sum(1).mean()
        weights = np.log(26 / (spread + 0.5)) * counts * 2.2 / (counts + damping)
    found = similar(
        pl.DataFrame({"text": texts}), text_col="text", top=99, measure="dot", **options
    )
    assert found == cells(without_diagonal(weights @ weights.T), 99)


def test_text_columns_are_joined_and_chinese_is_split(similar, write):
    path = write("news.csv", "key,title,body\nb,東京,\na,東,rain\nc,,rain\n")
    found = similar(path, text_col=["title", "body"], weighting="count", id="a")
    assert found == pytest.approx({("a", "b"): 0.5, ("a", "c"): 0.5**0.5})


def test_embeddings_from_an_array_a_file_and_a_list_column(similar, write):
    vectors = np.random.default_rng(0).random((30, 5), np.float32)
    expected = cells(without_diagonal(all_pairs(vectors, vectors, "cosine")), 2)
    table = pl.DataFrame({"id": range(30), "vector": vectors}).reverse()
    np.save(array := io.BytesIO(), vectors)
    table.write_parquet(parquet := io.BytesIO())
    files = write("v.npy", array.getvalue()), write("v.parquet", parquet.getvalue())
    for source in (vectors, table, *files, write("v.jsonl", table.write_ndjson())):
        assert similar(source, top=2) == expected
    assert similar(vectors[7:8], against=table, top=1) == pytest.approx({(0, 7): 1})


def test_models_from_their_files(similar, comm, folder):
    ratings = scipy.sparse.csr_array(skewed(3, 30, 20, 0.5) + np.eye(30, 20) + np.eye(30, 20, -10))
    als = alswr.train(ratings, implicit=True, factors=4, reg=1, alpha=1, iterations=2, comm=comm)
    als.save(folder / "als.h5")
    for of, own in (("items", als.item_factors), ("users", als.user_factors)):
        factors = als.group.allgatherv(np.ascontiguousarray(own))
        expected = cells(without_diagonal(all_pairs(factors, factors, "cosine")), 1)
        assert similar(folder / "als.h5", of=of, top=1) == expected
        assert als.similar(top=1, of=of).equals(alswr.similar(als, top=1, of=of))
    alswr.cooccur(ratings, comm=comm).save(folder / "llr.h5")
    for asked in ({"top": 3}, {"id": [4, "2"], "threshold": 0.5}, {"of": "users"}):
        assert similar(folder / "llr.h5", **asked) == similar(ratings, measure="llr", **asked)
    for options in ({"measure": "cosine"}, {"action": "view"}, {"against": ratings}):
        with pytest.raises(alswr.InputError):
            similar(folder / "llr.h5", **options)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (FOXES, {"text_col": "body"}, "no such column"),
        (FOXES, {"text_col": "text", "id": "owl"}, "id=.owl."),
        (FOXES, {"text_col": "text", "ngrams": "3-2"}, "ngrams="),
        (FOXES, {"weighting": "bm25"}, "text_col="),
        (pl.concat([FOXES, FOXES[1:2]]), {"text_col": "text"}, "the id slow twice"),
        (FOXES, {"text_col": "id", "id_col": "text"}, "row 5 has no id"),
        (pl.DataFrame({"id": [5, 6], "v": [[1, 2], [3]]}), {}, "vector of 6"),
        (np.ones(3), {}, "two-dimensional"),
        (np.ones((3, 2)), {"against": FOXES}, "against="),
        ("absent.npy", {}, "cannot read"),
    ],
)
def test_bad_input_is_refused(similar, source, options, message):
    with pytest.raises(alswr.InputError, match=message):
        similar(source, **options)


def test_documents_with_float_ids_are_named_as_in_ratings(similar):
    integers = FOXES.with_columns(id=pl.Series([1, 2, 10, 20, 3]))
    floats = integers.with_columns(pl.col("id").cast(pl.Float64))
    assert similar(floats, text_col="text") == similar(integers, text_col="text")
