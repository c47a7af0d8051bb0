"""The ranks (rank_worker.py) that run the tests which they are sent.

They talk to this process over sockets, so that it needs no MPI and they sleep while they wait.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from socket import AF_UNIX, socket
from typing import NamedTuple

import pytest

from tests.support import launcher

START_SECONDS = 120
GRACE_SECONDS = 2  # after one rank fails, for the others to finish or to fail too


class Place(NamedTuple):
    environment: dict
    folder: Path
    scratch: str


class Job:
    """A launcher's process, with a connection to each of its ranks."""

    def __init__(self, config, ranks, files, place):
        command = [*launcher(ranks), sys.executable, "-m", "tests.support.rank_worker"]
        self.config, self.ranks = config, ranks
        self.timeout = config.getoption("rank_timeout")
        self.connections = {}
        self.is_in_step = False  # whether every rank is waiting for its next test
        self.folder = tempfile.TemporaryDirectory(
            prefix="ranks-", dir=place.scratch, ignore_cleanup_errors=True
        )
        self.log = Path(self.folder.name, "log")
        self.listener = socket(AF_UNIX)
        self.listener.bind(f"{self.folder.name}/socket")
        self.listener.listen(ranks)
        command += [
            self.folder.name,
            *(["-c", str(config.inipath)] if config.inipath else []),
            *("-p", "tests.support.ranks", "-p", "no:cacheprovider", "-qq", "--capture=sys"),
            *("-o", f"faulthandler_timeout={self.timeout}"),  # shows where each rank hangs
            f"--rootdir={config.rootpath}",
            f"--ranks={ranks}",
            f"--tb={config.getoption('tbstyle')}",
            *files,
        ]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=place.environment,
                cwd=place.folder,
            )

    def connect(self):
        deadline = time.monotonic() + START_SECONDS
        while len(self.connections) < self.ranks:
            if wait([self.listener], 0.1):
                connection = Connection(self.listener.accept()[0].detach())
                self.connections[connection] = connection.recv()
            elif self.process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"the ranks did not start\n{self.output()}", pytrace=False)

    def output(self):
        return self.log.read_text(errors="replace")

    def run(self, item, following):
        """The test's reports: the first rank's if it went well, and else one that names ranks."""
        started = time.monotonic()
        self.is_in_step = False
        self.log.write_bytes(b"")
        for connection in self.connections:
            with suppress(OSError):  # a dead rank is found by listening
                connection.send((item.nodeid, following and following.nodeid))
        reports, trouble = self.listen()
        failures = [(rank, own) for rank in sorted(reports) for own in reports[rank] if own.failed]
        # Ranks that left a test at different places may have left messages unreceived.
        endings = {tuple(map(ending, own)) for own in reports.values()}
        self.is_in_step = not trouble and len(endings) == 1
        if not failures and not trouble:
            skipped = (own for own in reports.values() if any(each.skipped for each in own))
            return next(skipped, reports[0])
        sections = [
            (f"{title} on rank {rank}", text)
            for rank, report in failures
            for title, text in report.sections
        ]
        if output := self.output().strip():
            sections.append(("Output of the job", output))
        return [
            pytest.TestReport(
                item.nodeid,
                item.location,
                dict.fromkeys(item.keywords, 1),
                "failed",
                describe(failures, trouble),
                "call",
                sections,
                time.monotonic() - started,
            )
        ]

    def listen(self):
        """Each rank's reports, and what kept any rank from finishing."""
        reports = {rank: [] for rank in range(self.ranks)}
        running = dict(self.connections)
        deadline = time.monotonic() + self.timeout + 1  # the ranks first print their stacks
        reason = f"did not finish in {self.timeout:g} seconds"
        while running:
            ready = wait(running, max(0, deadline - time.monotonic()))
            if not ready:
                return reports, f"{name_ranks(running.values())} {reason}"
            for connection in ready:
                try:
                    data = connection.recv()
                except EOFError, OSError:
                    with suppress(subprocess.TimeoutExpired):
                        self.process.wait(GRACE_SECONDS)  # for the launcher's last words
                    return reports, f"the job crashed: rank {running[connection]} is gone"
                hook = self.config.hook.pytest_report_from_serializable
                report = hook(config=self.config, data=data)
                reports[running[connection]].append(report)
                if report.failed:
                    deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
                    reason = "had not finished when the job was ended"
                if report.when == "teardown":
                    del running[connection]
        return reports, None

    def stop(self):
        for connection in [*self.connections, self.listener]:
            connection.close()  # a waiting rank leaves by itself
        if not self.is_in_step:
            self.process.terminate()
        try:
            self.process.wait(30 if self.is_in_step else 5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.folder.cleanup()


def ending(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return report.outcome, crash and (crash.path, crash.lineno)


def name_ranks(ranks):
    ranks = sorted(ranks)
    return f"rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}"


def describe(failures, trouble):
    """A line for the summary, then each distinct traceback under the ranks that gave it."""
    alike = {}
    for rank, report in failures:
        crash = getattr(report.longrepr, "reprcrash", None)
        message = (crash.message if crash else report.longreprtext).partition("\n")[0]
        alike.setdefault((message, ending(report)), (report, []))[1].append(rank)
    parts = [
        f"{name_ranks(ranks)}: {message}\n\n{report.longreprtext}"
        for (message, _), (report, ranks) in alike.items()
    ]
    return "\n\n".join([*parts, trouble] if trouble else parts)
