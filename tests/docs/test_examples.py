"""Each page's examples run in their order, in a folder of stand-in data."""

import re
import shutil
from pathlib import Path

import pytest

from docs.write_reference import PAGE, reference
from tests.docs.examples import examples, run_command
from tests.docs.stand_ins import write_files
from tests.support import ROOT, real_data

PAGES = {path.name: path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
TESTED_ELSEWHERE = {
    "architecture.md": "tests/test_api.py",
    "benchmarks.md": "tests/test_bench.py",
    "databases.md": "tests/servers/test_sql.py",
    "search.md": "tests/servers/test_search.py",
    "serving.md": "tests/serving/test_page.py",
}
REAL_FILES = {
    "guide.md": ["ml-latest-small/ratings.csv", "ml-latest-small/movies.csv"],
    "topics.md": ["reuters/docs.tsv.gz"],
}
# Installing, and the launchers and Spark, which tests/servers/ starts.
NOT_RUN = re.compile(r"pip install|^launch/|^sbatch|^export|^RANKS=|pyspark")


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    return folder, write_files(folder)


@pytest.mark.parametrize(
    "name", sorted(name for name in PAGES.keys() - TESTED_ELSEWHERE if any(examples(PAGES[name])))
)
def test_the_examples_run(name, stand_ins, tmp_path, monkeypatch, capsys):
    for path in map(real_data, REAL_FILES.get(name, ())):
        (tmp_path / path.name).symlink_to(path)
    if name not in REAL_FILES:
        shutil.copytree(stand_ins[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))  # for the shell's completion
    monkeypatch.setenv("SHELL", "/bin/bash")
    variables = dict(stand_ins[1])
    for language, code in examples(PAGES[name]):
        if NOT_RUN.search(code):
            continue
        if language == "python":
            exec(code, variables)
        else:
            run_command(code, capsys)


def test_the_reference_is_current():
    assert PAGE.read_text() == reference(), "run `python docs/write_reference.py`"


def test_links_lead_to_pages_and_headings():
    for page in [*PAGES.values(), ROOT / "CHANGELOG.md", *ROOT.glob("docs/*/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = Path(page.parent, target or page.name)
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                anchors = [
                    re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings
                ]
                assert anchor in anchors, (page.name, target, anchor)
