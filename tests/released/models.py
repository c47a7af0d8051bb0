"""Small models that a release saved, and the answers that it gave from them.

To add a format version, run this file with that release on the path:
PYTHONPATH=RELEASE python tests/released/models.py tests/released/versionN
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import alswr

TRAINING = {
    "explicit": {"explicit": True},
    "implicit": {"implicit": True},
    "nonnegative": {"explicit": True, "nonnegative": True},
}
NAMES = [f"{kind}-{ids}" for kind in (*TRAINING, "cooccurrence") for ids in ("integer", "text")]


def name_of(name, prefix, number):
    return number if name.endswith("integer") else f"{prefix} é{number}"


def rows(name, seed):
    """Distinct pairs of 14 users and 12 items, made by arithmetic that no library can change."""
    cells = [(u, i) for u in range(14) for i in range(12) if (u * u + 3 * i + u * i + seed) % 7 < 3]
    return pl.DataFrame(
        [
            (name_of(name, "user", u), name_of(name, "item", i), (u + i * i) % 5 + 1.0)
            for u, i in cells
        ],
        ["user", "item", "rating"],
        orient="row",
    )


def fit(name):
    kind = name.partition("-")[0]
    if kind == "cooccurrence":
        return alswr.cooccur(rows(name, 0), primary="buy", also={"view": rows(name, 1)}, top=6)
    return alswr.train(rows(name, 0), factors=4, reg=0.1, iterations=5, **TRAINING[kind])


def answers(name, model):
    """Each question's table. On many ranks it is this rank's part."""
    user, items = name_of(name, "user", 2), [name_of(name, "item", i) for i in (1, 4, 7)]
    history = {"new": dict(zip(items[:2], (5.0, 2.0), strict=True))}
    found = {
        "lists": model.recommend(top=3),
        "fresh": model.recommend(history=history, top=3),
        "predictions": model.predict(rows(name, 3).head(12)),
        "similar": model.similar(top=2),
        "explanation": model.explain(user=user, item=items[2]),
    }
    if name.startswith("cooccurrence"):
        found["views"] = model.recommend(also={"view": {"new": items}}, top=3)
    else:
        found["audience"] = model.best_users(items[:1], top=3)
        found["factors"] = alswr.export(model, of="items")
    return found


def figures(name, model):
    unseen = rows(name, 3).join(rows(name, 0), ["user", "item"], "anti", maintain_order="left")
    found = alswr.evaluate(model, unseen, top=3)
    return {key: found[key] for key in ("precision", "recall", "ndcg", "rmse") if key in found}


if __name__ == "__main__":
    for name in NAMES:
        path = Path(sys.argv[1], f"{name}.h5")
        fit(name).save(path)
        model = alswr.load(path)
        tables = {
            question: {
                column.name: np.round(column.to_numpy().astype(float), 6).tolist()
                if column.dtype.is_float()
                else column.to_list()
                for column in table
            }
            for question, table in answers(name, model).items()
        }
        saved = {"figures": figures(name, model), "tables": tables}
        path.with_suffix(".json").write_text(json.dumps(saved) + "\n")
