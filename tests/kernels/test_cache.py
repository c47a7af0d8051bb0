import shutil

from tests.support import ROOT, run_python

PROGRAM = """
import numpy as np
from alswr.kernels.fingerprint import fingerprint
total = fingerprint(np.array([0, 2]), np.array([1, 2], np.int32), 0)
import os
os.write(1, f"{total} {sum(fingerprint.stats.cache_hits.values())}\\n".encode())
"""
NO_LOCKS = """
import errno, fcntl, os
real = fcntl.flock
def flock(file, mode):
    if "/nfs/" in file.name:
        raise OSError(errno.ENOLCK, "No locks available")
    real(file, mode)
fcntl.flock = flock
"""
NO_ROOM = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""


def test_one_of_many_ranks_fills_a_cold_cache_outside_the_install(tmp_path):
    install = tmp_path / "install"
    shutil.copytree(ROOT / "alswr", install / "alswr", ignore=shutil.ignore_patterns("__pycache__"))
    before = set(install.rglob("*"))
    env = {"ALSWR_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(install)}
    done = run_python("-B", "-c", PROGRAM, ranks=3, env=env, cwd=install)
    totals, loads = zip(*map(str.split, done.stdout.splitlines()), strict=True)
    assert len(set(totals)) == 1
    assert sorted(loads) == ["0", "1", "1"]
    assert set(install.rglob("*")) == before


def test_a_folder_without_locks_gives_way_to_the_temporary_one(tmp_path):
    env = {"ALSWR_CACHE_DIR": str(tmp_path / "nfs"), "TMPDIR": str(tmp_path)}
    run_python("-c", NO_LOCKS + PROGRAM, env=env)
    assert list(tmp_path.glob("alswr-*/**/*.nbc"))
    assert not list(tmp_path.glob("nfs/**/*.nbc"))


def test_a_cache_that_cannot_be_filled_is_done_without(tmp_path):
    done = run_python("-B", "-c", NO_ROOM + PROGRAM, env={"ALSWR_CACHE_DIR": str(tmp_path)})
    assert done.stdout.endswith(" 0\n")
    assert not list(tmp_path.rglob("*.nbc"))


def test_only_an_edit_to_what_a_kernel_imports_compiles_it_again(tmp_path):
    shutil.copytree(ROOT / "alswr", tmp_path / "alswr", ignore=shutil.ignore_patterns("*.pyc"))
    env = {"ALSWR_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    loads = []
    for edited in "dense.py", "dense.py", "shape.py":
        with (tmp_path / "alswr" / "kernels" / edited).open("a") as source:
            source.write("# an edit\n")
        loads.append(run_python("-B", "-c", PROGRAM, env=env, cwd=tmp_path).stdout.split()[1])
    assert loads == ["0", "1", "0"]
