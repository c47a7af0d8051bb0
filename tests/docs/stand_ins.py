"""Small made-up data under every name that the docs' examples use."""

import numpy as np
import polars as pl
import scipy.sparse

import alswr

FILMS = np.array([1, 50, 296, 318, 527, 858, 3114, 6377, *range(7000, 7112)])
WORDS = np.array([first + second for first in "abcdefghijklmnop" for second in ("ar", "el", "ix")])
GENRES = "Comedy", "Drama", "Horror", "Comedy|Drama"
_START_OF_2024 = 1_704_067_200


def tables():
    random = np.random.default_rng(0)
    users, count = np.array([*range(1, 120), 17850]), 2500

    def texts(count):
        return [" ".join(random.choice(WORDS, 9)) for _ in range(count)]

    cells = random.choice(len(users) * len(FILMS), count, replace=False)
    ratings = pl.DataFrame(
        {
            "user": users[cells // len(FILMS)],
            "item": FILMS[cells % len(FILMS)],
            "rating": random.integers(1, 6, count),
            "time": _START_OF_2024 + random.integers(0, 3e7, count),
        }
    )
    events = ratings.drop("rating")
    sku = pl.col("item").cast(pl.String).replace({"1": "85123A", "50": "22423"})
    movies = pl.DataFrame({"item": FILMS, "title": texts(len(FILMS))}).with_columns(
        genres=pl.Series(random.choice(GENRES, len(FILMS)))
    )
    products = movies.select(sku, description="title", brand="genres").with_columns(
        price=random.uniform(5, 30, len(FILMS)),
        margin=random.uniform(0, 1, len(FILMS)),
        released=pl.Series(random.choice(["2023-03-01", "2024-09-01"], len(FILMS))),
    )
    articles = pl.DataFrame({"id": [f"a{n}" for n in range(150)], "title": texts(150)})
    articles = articles.with_columns(body=pl.Series(texts(150)) + " word" + pl.col("id"))
    return {
        "ratings": ratings,
        "test": ratings[:200].with_columns(item=pl.col("item").reverse()),
        "pairs": ratings[:9].select("user", "item"),
        "theirs": ratings[:99].select("user", "item", rank=pl.int_range(1, 100)),
        "movies": movies,
        "orders": events.with_columns(sku),
        "today": events[:30].with_columns(sku),
        "products": products,
        "stock": products,
        "new-today": products[:2].with_columns(item=pl.Series(["N1", "N2"])),
        "purchases": events[:1200],
        "views": events[1200:],
        "queries": events.with_columns(item=pl.Series(random.choice(WORDS, count))),
        "log": events.with_columns(
            event=pl.Series(random.choice(["buy", "view", "view", "return", "ping"], count))
        ),
        "articles": articles,
        "todays-articles": articles[:3].with_columns(id="new " + pl.col("id")),
    }


def write_files(folder):
    """Returns the variables that Python examples take for granted."""
    frames = tables()
    for name, frame in frames.items():
        frame.write_csv(folder / f"{name}.csv")
    ratings, vectors = frames["ratings"], np.random.default_rng(1).normal(size=(1200, 4))
    ratings.write_parquet(folder / "ratings.parquet")
    (folder / "plays").mkdir()
    ratings.write_csv(folder / "plays/part-0.csv")
    ratings.write_excel(folder / "shop.xlsx", "Orders")
    frames["articles"].select("id", "body").write_csv(folder / "docs.tsv", separator="\t")
    for name in "vectors", "new", "huge", "points":
        np.save(folder / name, vectors)
    (folder / "input").mkdir()
    texts = {
        "jester.csv": "1.5,99,-2.5\n99,3.5,4.5\n0.5,2.5,99\n",
        "new-ids.txt": "N1\nN2\n",
        "recalled.txt": "296\n",
        "input/input.txt": ratings[:, :2].write_csv(include_header=False),
        "input/users.txt": "1\n2\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    model = alswr.train(ratings, factors=4, reg=0.1, output=folder / "model.h5")
    alswr.cooccur(frames["orders"], output=folder / "shop.h5")
    matrix = scipy.sparse.random_array((80, 70), density=0.2, format="csr", rng=0)
    names = pl.DataFrame({"name": WORDS})
    return frames | {
        **{"alswr": alswr, "model": model, "vectors": vectors, "frame": ratings},
        **{"my_rows": ratings, "my_csr": matrix, "start": 0, "comm": None},
        **{"matrix": matrix, "user_items": matrix, "new_names": names[:5], "known_names": names},
    }
