"""One rank of a job that ranks.py starts. It collects tests, then runs those that it is sent."""

import sys
from multiprocessing.connection import Client

import pytest


class Worker:
    __name__ = "rank-worker"  # pytest registers a plugin under this name

    def __init__(self, address, rank):
        self.address, self.rank = address, rank

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        self.config = session.config
        items = {item.nodeid: item for item in session.items}
        with Client(self.address) as self.connection:
            self.connection.send(self.rank)
            while True:
                try:
                    name, following = self.connection.recv()
                except EOFError:
                    return True
                if name not in items:
                    pytest.exit(f"rank {self.rank} did not collect {name}")
                # Knowing the next test keeps the fixtures that the two share.
                self.config.hook.pytest_runtest_protocol(
                    item=items[name], nextitem=items.get(following)
                )

    def pytest_runtest_logreport(self, report):
        hook = self.config.hook.pytest_report_to_serializable
        self.connection.send(hook(config=self.config, report=report))

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self):
        category, _, word = yield
        return category, "", word  # no dots in the job's output


if __name__ == "__main__":
    from mpi4py import MPI

    folder, *words = sys.argv[1:]
    rank = MPI.COMM_WORLD.rank
    pytest.main([f"--basetemp={folder}/{rank}", *words], [Worker(f"{folder}/socket", rank)])
