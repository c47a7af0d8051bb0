"""The commands of docs/serving.md, in one shell, as a reader would type them."""

import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

import alswr
from tests.support import ROOT, environment, real_data


def test_the_page_leads_from_a_file_to_a_retrained_server(tmp_path):
    if not shutil.which("curl"):
        pytest.skip("no curl")
    for name in ("ratings.csv", "movies.csv"):
        (tmp_path / name).symlink_to(real_data(f"ml-latest-small/{name}"))
    (program := tmp_path / "alswr").write_text(f'#!/bin/sh\nexec {sys.executable} -m alswr "$@"\n')
    program.chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.S))
    script = script.replace("8000", str(port)).replace("curl", "curl -w '\\n' -sS --fail")
    env = environment() | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ALSWR_TOKEN": ""}
    env["no_proxy"] = "127.0.0.1"
    with (tmp_path / "answers").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script], cwd=tmp_path, env=env, stdout=output, start_new_session=True
        )
    try:
        assert shell.wait(300) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    answers = [json.loads(line) for line in (tmp_path / "answers").read_text().splitlines() if line]
    _, before, stored, after, anonymous, similar = answers
    assert {own["source"] for own in before["items"]} == {"popular"} and stored == {"stored": 2}
    assert {own["source"] for own in after["items"]} == {"model"}
    assert all("Comedy" in own["genres"] for own in anonymous["items"]) and similar["items"]
    assert "ann" in alswr.load(tmp_path / "model.h5").user_ids
    assert not list(tmp_path.glob("events.db-*"))  # a clean stop leaves one whole file
    with closing(sqlite3.connect(tmp_path / "events.db")) as events:
        assert events.execute("SELECT count(*), count(received) FROM events").fetchall() == [
            (100_006, 2)
        ]
