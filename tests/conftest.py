from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """tests/ranks runs under mpiexec, which tests/test_ranks.py starts."""
    if collection_path.name == "ranks" and not config.getoption("--with-mpi"):
        return True
    return None
