"""A server of our own on a free loopback port, for benchmarks and tests."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil

from bench.common import ROOT
from bench.processes import wait_until


class Server:
    """`alswr serve` with these words, or a Python `program` that logs its address likewise."""

    def __init__(self, *words, program=("-m", "alswr", "serve"), env=None, core=None):
        self._log = tempfile.NamedTemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, *program, *map(str, words), "--port=0"],
            stderr=self._log,
            env={**os.environ, "PYTHONPATH": str(ROOT), "ALSWR_TOKEN": "", **(env or {})},
            start_new_session=True,
            preexec_fn=None if core is None else lambda: os.sched_setaffinity(0, {core}),
        )
        try:
            self.port = int(wait_until(self._port, 240))
        except BaseException:
            self.kill()
            raise

    def _port(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"http://127.0.0.1:(\d+)", self.log)
        return found and found[1]

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode()

    def processes(self):
        first = psutil.Process(self.process.pid)
        return [first, *first.children(recursive=True)]

    def workers(self):
        """While nothing is being loaded, they are all of the supervisor's children."""
        return self.processes()[1].children()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def ask(self, target, body=None, headers=(), method=None):
        """The status and the answer. A body is posted as JSON."""
        connection = self.connect()
        try:
            return ask(connection, target, body, headers, method)
        finally:
            connection.close()

    def items(self, target, body=None):
        status, answer = self.ask(target, body)
        assert status == 200, answer
        return answer["items"]

    def counter(self, name):
        return float(re.search(rf"^alswr_{name}_total (\S+)", self.ask("/metrics")[1], re.M)[1])

    def stop(self):
        """By TERM. Gives the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """All its processes at once, as a crash of the machine would."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.kill()


def ask(connection, target, body=None, headers=(), method=None):
    headers = {"Content-Type": "application/json"} | dict(headers)
    if isinstance(body, list | dict):
        body = json.dumps(body)
    connection.request(method or ("GET" if body is None else "POST"), target, body, headers)
    response = connection.getresponse()
    text = response.read().decode()
    is_json = response.getheader("content-type") == "application/json"
    return response.status, json.loads(text) if is_json and text else text
