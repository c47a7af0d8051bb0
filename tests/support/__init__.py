"""Helpers that tests share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED_DATA = Path(os.environ.get("ALSWR_TEST_DATA", ROOT.parent / "shared" / "data"))


def real_data(name):
    """The path of a real data set's file. Skips the test where it is absent."""
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip("no real data: set ALSWR_TEST_DATA to its folder")
    return path


def launcher(ranks):
    """The words that start a program on that many ranks; none for None."""
    if ranks is None:
        return []
    if chosen := os.environ.get("ALSWR_TEST_MPIEXEC"):
        return [*chosen.split(), "-n", str(ranks)]
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if mpiexec is None:
        pytest.skip("no mpiexec: install the mpich extra")
    return [mpiexec, "-n", str(ranks)]


def environment():
    """The variables for a process that a test starts."""
    return {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        "PYTHONDONTWRITEBYTECODE": "",  # or each process would compile every module again
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # which is most of pytest's start-up
        "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",  # there may be more ranks than cores
    }


def run_python(*words, ranks=None, status=0, env=None, timeout=240, **options):
    """Run this Python with the checkout on its path, and check the exit status."""
    env = environment() | (env or {})
    command = [*launcher(ranks), sys.executable, *map(str, words)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=env, timeout=timeout, **options
    )
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def run_alswr(*words, **options):
    """Run the command line in processes of its own."""
    return run_python("-m", "alswr", *words, **options)
