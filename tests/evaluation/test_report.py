import base64
import json
import re
import sys
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.errors import InputError
from alswr.evaluation.report.page import write_report
from tests.support import run_alswr

MARKUP = "<script>{{ 7*7 }}</script>\"'&amp; $x^$ <img src=x>"


class Page(HTMLParser):
    """What a browser would find: tags, addresses, sections, and the text of cells and headings."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.sections, self.texts = set(), [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        self.sections += [dict(attributes)["id"]] if tag == "section" else []

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []

    def after(self, text, count):
        return self.texts[self.texts.index(text) + 1 :][:count]

    def chart_texts(self):
        images = [base64.b64decode(a.partition(",")[2]).decode() for a in self.addresses]
        return {text for image in images for text in re.findall(r">([^<]+)</text>", image)}


@pytest.fixture(scope="module")
def sides():
    random = np.random.default_rng(0)
    users, items = random.integers(10, 99, 2500), random.integers(0, 60, 2500)
    table = {"user": [f"{MARKUP}{n}" for n in users], "item": [f"<b>{n}" for n in items]}
    return alswr.split(pl.DataFrame({**table, "value": 1 + items % 5}), by="user", fraction=0.3)


@pytest.fixture(scope="module")
def model(sides):
    return alswr.train(sides[0], explicit=True, factors=2, reg=0.1, iterations=3)


def test_the_command_shows_its_figures_and_keeps_text_as_text(tmp_path, sides, model):
    files = [tmp_path / name for name in ("model.h5", "test.csv", "items.csv", "page.html")]
    model.save(files[0])
    sides[1].write_csv(files[1])
    titles = {f"<b>{n}": f"Amélie {n} {MARKUP}" for n in range(60)}
    pl.DataFrame({"item": list(titles), "genre": "x", "title": titles.values()}).write_csv(files[2])
    words = "evaluate", *files[:2], "--items", files[2], "--report", files[3], "--json"
    figures, page = json.loads(run_alswr(*words, ranks=2).stdout), Page(files[3])

    assert page.sections == ["metrics", "compared", "activity", "learning", "ranks", "samples"]
    for label, key in (("RMSE", "rmse"), ("Recall", "recall"), ("Coverage", "coverage")):
        assert page.after(label, 3)[1:] == [f"{f[key]:.4f}" for f in (figures, figures["baseline"])]
    assert not page.tags & {"script", "link", "iframe", "object"}
    assert len(page.addresses) == 6 and all(a.startswith("data:image/") for a in page.addresses)
    assert {"Loss", "compute", "wait", "biases"} <= page.chart_texts()

    user = page.after("User", 1)[0]
    assert user[:-2] == MARKUP
    listed = model.recommend(users=[user], top=5)["item"]
    shown = page.after("Recommended", 16)[1:]
    assert shown[0::3] == [titles[item] for item in listed] and shown[1::3] == listed.to_list()


def test_trials_come_best_first(tmp_path, model, monkeypatch):
    trials = [{"reg": 0.01, "error": 0.9}, {"reg": 3.0, "factors": 8, "error": 0.75}]
    monkeypatch.setitem(model.training, "trials", trials)
    monkeypatch.setitem(model.training, "validation_error", [0.9, 0.8, 0.7])
    write_report(model.group, tmp_path / "page.html", model, None)
    page = Page(tmp_path / "page.html")
    assert page.sections == ["learning", "trials", "ranks", "samples"]
    assert page.after("Best trials", 11)[3:] == [
        "2",
        "0.7500",
        "3",
        "8",
        "1",
        "0.9000",
        "0.01",
        "–",
    ]
    assert {"best so far", "RMSE"} <= page.chart_texts()
    assert '<tr class="best"><td>2<' in (tmp_path / "page.html").read_text("utf-8")


def test_tune_reports_its_trials_even_if_no_title_fits(tmp_path, sides):
    train, titles, page = (tmp_path / name for name in ("train.csv", "items.csv", "page.html"))
    sides[0].write_csv(train)
    titles.write_text("item,title\nother,Other\n")
    words = "tune", train, "-o", tmp_path / "m.h5", "--explicit", "--factors", 2, "--trials", 3
    done = run_alswr(*words, "--report", page, "--items", titles, "--json")
    assert "no title for any" in done.stderr
    best = min(trial["error"] for trial in json.loads(done.stdout)["trials"])
    assert f"{best:.4f}" in Page(page).after("Best trials", 20)


def test_a_cooccurrence_model_has_no_learning_curve(tmp_path, sides):
    model = alswr.cooccur(sides[0], also={MARKUP.replace("=", ""): sides[1]})
    model.save(path := tmp_path / "<b>.h5")
    figures = alswr.evaluate([model, path], sides[1], top=[3, 5], report=tmp_path / "page.html")
    page, row = Page(tmp_path / "page.html"), figures["results"][1]
    assert page.after(str(path), 2) == [
        f"{row['precision']:.4f}",
        f"±{row['standard_error']['precision']:.4f}",
    ]
    assert page.sections == ["metrics", "compared", "activity", "actions", "samples"]
    assert "RMSE" not in page.texts and "script" not in page.tags


def test_refusals_come_before_the_work(tmp_path, model, monkeypatch):
    (test := tmp_path / "test.csv").write_text("not read")
    page = tmp_path / "page.html"
    for options, message in (
        ({"report": test}, "would overwrite the input"),
        ({"report": tmp_path / "absent" / "page.html"}, "cannot write"),
        ({"report": page, "items": tmp_path / "absent.csv"}, "absent.csv"),
    ):
        with pytest.raises(InputError, match=message):
            alswr.evaluate(model, test, **options)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match="'report' extra"):
        alswr.evaluate(model, test, report=page)
    assert list(tmp_path.iterdir()) == [test]
