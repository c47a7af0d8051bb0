"""An option that would have no effect is refused, so that nobody believes that it had one."""

import numpy as np
import pytest

import alswr
from alswr.cli.main import main


@pytest.mark.parametrize(
    "words",
    [
        "info r.csv --implicit",
        "info r.csv --action-col 2",
        "info m.h5 --sep ;",
        "index m.h5 --to d.jsonl --timeout 3",
        "index m.h5 --to d.jsonl --connections 3",
        "recommend m.h5 --json --out-format parquet",
        "recommend m.h5 --json --replace",
        "similar v.npy --id-col name",
        "svd v.npy -o s.h5 --vector-col vector",
        "cluster v.npy --clusters 2 --method streaming --id-col name",
    ],
)
def test_the_last_option_is_refused(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text("ann,tea,buy\n")
    np.save("v.npy", np.eye(3))
    alswr.cooccur([("ann", "tea")], output="m.h5")
    assert main(words.split()) == 2
    option = [word for word in words.split() if word.startswith("--")][-1]
    assert option in capsys.readouterr().err.splitlines()[-1]
