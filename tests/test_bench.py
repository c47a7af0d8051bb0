"""Fair timing, the sweep's arithmetic and resuming, and how measured tables reach the docs."""

import json

import h5py
import numpy as np
import pytest

from bench.__main__ import MEASURED, rewrite
from bench.common import Timed, side_by_side
from bench.parallel import clusters, sweep
from bench.parallel.faults import difference
from tests.support import ROOT


def test_both_sides_warm_up_alike_then_take_turns_and_keep_their_quickest_run():
    calls, seconds = [], iter([0, 0, 5, 2, 3, 4])

    def job(name):
        return lambda data: calls.append(name + data) or Timed(next(seconds), len(calls))

    runs = side_by_side({"a": job("a"), "b": job("b")}, "!", warm_up=["?"], runs=2)
    assert calls == ["a?", "b?", "a!", "b!", "a!", "b!"]
    assert runs == {"a": (3, 5), "b": (2, 4)}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, 0),
        ({"vectors": [2.0, 5.0]}, 0.25),
        ({"zeros": [0.0, 0.5]}, 0.5),
        ({"zeros": [0.0]}, np.inf),
        ({"more": [1]}, np.inf),
    ],
)
def test_a_model_after_a_kill_is_compared_in_every_table(tmp_path, change, expected):
    right = {"vectors": [2.0, 4.0], "zeros": [0.0, 0.0], "side/empty": []}
    for name, tables in {"found": right | change, "right": right}.items():
        with h5py.File(tmp_path / name, "w") as file:
            file.update(tables)
    assert difference(tmp_path / "found", tmp_path / "right") == expected


def test_the_checkpoints_benchmark_sees_the_saves(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bench.common.SCRATCH", tmp_path)
    monkeypatch.setattr(clusters, "MOVIELENS", (3000, 1000, 100_000))
    clusters.checkpoints(iterations=2)
    assert int(capsys.readouterr().out.splitlines()[-1].split(" | ")[2]) > 0


def resumed_table(folder, seconds, *words):
    """Every run is already in the folder, so nothing is started."""
    for name, times in seconds.items():
        for repeat, time in enumerate(times):
            (folder / f"{name}-{repeat}.json").write_text(json.dumps({"seconds": time}))
    sweep.main([str(folder), "--ratings=9", "--cores=4", "--ranks", "1", "4", "8", *words])
    assert (folder / "scaling.png").read_bytes().startswith(b"\x89PNG")
    lines = (folder / "table.md").read_text().splitlines()[2:]
    return [line.split(" | ")[5:8] for line in lines]


def test_strong_scaling_takes_medians_and_gives_crowded_runs_no_speedup(tmp_path):
    times = {1: [12.0, 90.0, 11.0], 4: [4.0, 3.0, 5.0], 8: [1.0] * 3}
    rows = resumed_table(tmp_path, {f"alswr-9-64-{n}-1": own for n, own in times.items()})
    assert rows == [
        ["12.0", "1.00", "100%"],
        ["4.00", "3.00", "75%"],
        ["1.00", "oversubscribed", ""],
    ]


def test_weak_scaling_counts_the_larger_job(tmp_path):
    seconds = {f"alswr-9-64-{n}-1": [own] for n, own in {1: 8.0, 4: 10.0, 8: 20.0}.items()}
    assert resumed_table(tmp_path, seconds, "--weak", "--repeats=1")[1] == ["10.0", "3.20", "80%"]
    with pytest.raises(SystemExit, match="another job"):
        resumed_table(tmp_path, seconds, "--repeats=1")


def test_only_a_commands_own_tables_are_rewritten(tmp_path):
    other = "\nText.\n\n| kept |\n\n`python -m bench.b`\n\n| kept too |\n"
    page = tmp_path / "page.md"
    page.write_text("`python -m bench.a x`\n\n| old |\n|---|\n\n| second |\n" + other)
    rewrite(page, "bench.a x", "\n| new \\1 |\n")
    assert page.read_text() == "`python -m bench.a x`\n\n| new \\1 |\n" + other


def test_every_command_in_the_docs_exists_and_has_its_table():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    found = [own for page in pages for own in MEASURED.finditer(page.read_text())]
    assert found
    for own in found:
        assert (ROOT / f"{own[1].split()[0].replace('.', '/')}.py").exists()
        assert "|" in own[0], own[1]
