"""A pytest plugin that runs each test marked `mpi` on 1 to 4 ranks, and reports each run.

By default each such test runs on one rank, and on one of 2, 3 and 4. `--ranks 1,2,3,4` runs each
on them all.
"""

import os
import re
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support import environment
from tests.support.rank_job import Job, Place

RANKS = 1, 2, 3, 4
NOT_SERVERS = {"ALSWR_TEST_DATA", "ALSWR_TEST_MPIEXEC"}


def rank_counts(text):
    counts = sorted({int(word) for word in text.split(",")})
    if counts[0] < 1:
        raise ValueError(text)
    return counts


def pytest_addoption(parser):
    add = parser.getgroup("ranks", "tests marked mpi").addoption
    add("--ranks", type=rank_counts, help="run every test on each of these numbers of ranks")
    add("--rank-timeout", type=float, default=240, help="seconds for one test (%(default)s)")


def pytest_configure(config):
    config.addinivalue_line("markers", "mpi: runs on every rank, once for each number of ranks")
    if not config.pluginmanager.has_plugin("rank-worker"):
        config.pluginmanager.register(Dispatcher(), "rank-dispatcher")


@pytest.fixture(autouse=True)
def _rank_count():
    """Gives the number of ranks a parameter to live in, which no test needs to name."""


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("mpi"):
        counts = metafunc.config.getoption("ranks") or RANKS
        ids = [f"{count} rank{'s' * (count > 1)}" for count in counts]
        metafunc.parametrize("_rank_count", counts, ids=ids, indirect=True)


def ranks_of(item):
    """0 for a test that runs in this process."""
    return item.callspec.params.get("_rank_count", 0) if hasattr(item, "callspec") else 0


def is_sampled(item):
    """One rank, and one of the other numbers that the test's name chooses."""
    name = re.sub(r"\d ranks?]$", "", item.nodeid)
    return ranks_of(item) in (0, 1, RANKS[1 + zlib.crc32(name.encode()) % len(RANKS[1:])])


class Dispatcher:
    """Sends marked tests to a job, and reports them as if they had run here."""

    def __init__(self):
        self.job, self.thread, self.results = None, ThreadPoolExecutor(1), {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config, items):
        yield
        if not config.getoption("ranks") and not any("::" in word for word in config.args):
            items[:] = filter(is_sampled, items)
        items.sort(key=ranks_of)  # so that each number of ranks needs one job

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session):
        """The jobs start at once, beside the unmarked tests, unless both may use one server."""
        # Taken now, as those tests change them.
        self.place = Place(environment(), Path.cwd(), tempfile.gettempdir())
        marked = list(filter(ranks_of, session.items))
        self.following = {a: b for a, b in pairwise(marked) if ranks_of(a) == ranks_of(b)}
        has_servers = any(name.startswith("ALSWR_TEST_") for name in {*os.environ} - NOT_SERVERS)
        if not (has_servers or session.testsfailed or session.config.option.collectonly):
            self.results = {item: self.thread.submit(self.run, item) for item in marked}
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item):
        if not ranks_of(item):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in self.results.pop(item).result() if item in self.results else self.run(item):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def run(self, item):
        following = self.following.get(item)
        start = pytest.CallInfo.from_call(lambda: self.start(item), "setup", KeyboardInterrupt)
        if start.excinfo:
            reports = [pytest.TestReport.from_item_and_call(item, start)]
        else:
            reports = self.job.run(item, following)
        if self.job and not (following and self.job.is_in_step):
            self.stop()
        return reports

    def start(self, item):
        if self.job is None:
            items = (own for own in item.session.items if ranks_of(own) == ranks_of(item))
            files = dict.fromkeys(str(own.path) for own in items)
            self.job = Job(item.config, ranks_of(item), files, self.place)
            self.job.connect()

    def stop(self):
        job, self.job = self.job, None
        if job:
            job.stop()

    def pytest_sessionfinish(self):
        self.thread.shutdown(cancel_futures=True)
        self.stop()
