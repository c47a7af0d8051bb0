import re
import shlex

from alswr.cli.main import main
from tests.support import ROOT, real_data


def test_every_example_in_the_guide_runs(tmp_path, monkeypatch, capsys):
    for name in ("ratings.csv", "movies.csv"):
        (tmp_path / name).symlink_to(real_data(f"ml-latest-small/{name}"))
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/guide.md").read_text(), re.S)
    for language, code in blocks:
        if language == "python":
            exec(code)
            continue
        quick = code.replace("--budget 20s", "--trials 1")
        for line in quick.replace("--horizon any", "--horizon any --parts trend").splitlines():
            assert main(shlex.split(line)[1:]) == 0, capsys.readouterr().err
    assert "Shawshank" in (tmp_path / "report.html").read_text() + capsys.readouterr().out
    assert (tmp_path / "spark-model/userFactors").is_dir()
