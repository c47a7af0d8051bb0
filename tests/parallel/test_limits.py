import math

import pytest

from alswr.parallel.cgroups import Limit, cpu_limit, memory_limit
from alswr.parallel.cores import Allowance
from alswr.parallel.launcher import Launcher


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_the_tightest_version_2_limit_above_the_process_holds(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/cpu.max": "800000 100000\n",
        "sys/fs/cgroup/job/cpu.max": "250000 100000\n",
        "sys/fs/cgroup/job/memory.max": "4096\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
    }
    assert cpu_limit(make(tmp_path, files)).amount == 2.5
    assert memory_limit(tmp_path).amount == 4096


def test_version_1_limits_inside_a_container(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/docker/a\n1:cpu,cpuacct:/docker/a\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "8192\n",
    }
    assert cpu_limit(make(tmp_path, files)).amount == 3
    assert memory_limit(tmp_path).amount == 8192
    make(tmp_path, {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n"})
    assert cpu_limit(tmp_path).amount == cpu_limit(tmp_path / "absent").amount == math.inf


@pytest.mark.parametrize(
    ("quotas", "threads"),
    [
        ([Limit()] * 2, 8),
        ([Limit(6, 1)] * 2, 3),
        ([Limit(6, 1), Limit(6, 2)], 6),
        ([Limit(0.5, 1)], 1),
    ],
)
def test_ranks_share_cores_and_quotas(quotas, threads):
    ranks = [Allowance(frozenset(range(16)), quota) for quota in quotas]
    assert ranks[0].threads(ranks) == threads


def test_a_batch_script_and_a_single_rank_are_alone():
    assert Launcher.find({"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}) is None
    assert Launcher.find({"PMI_SIZE": "1", "SLURM_STEP_NUM_TASKS": "2"}) is None


@pytest.mark.parametrize(
    ("environ", "library"),
    [
        ({"OMPI_COMM_WORLD_SIZE": "2"}, "libmpi.so.40"),
        ({"PMIX_RANK": "1", "SLURM_STEP_NUM_TASKS": "2"}, "libmpi.so.40"),
        ({"PMI_SIZE": "2"}, "libmpi.so.12"),
        ({"PMI_SIZE": "2", "MPI_LOCALNRANKS": "2", "PMIX_RANK": "0"}, "libmpi.so.12"),
    ],
)
def test_the_launchers_own_library_comes_first(environ, library):
    assert Launcher.find(environ).settings()["MPI4PY_LIBMPI"].split(":")[0].endswith(library)


@pytest.mark.parametrize(("on_host", "yields"), [("1(x4)", False), ("9999(x2)", True)])
def test_crowded_ranks_yield_the_cpu(on_host, yields):
    launcher = Launcher.find({"SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_TASKS_PER_NODE": on_host})
    assert ("MPIR_CVAR_ENABLE_HEAVY_YIELD" in launcher.settings()) == yields


def test_flux_may_start_either_library():
    launcher = Launcher.find({"FLUX_JOB_SIZE": "2", "PMI_SIZE": "2", "PMI_RANK": "1"})
    assert launcher.can_start("Open MPI", is_wheel=False)
    assert launcher.can_start("MPICH", is_wheel=True)


def test_homebrews_library_is_looked_for(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    path = Launcher.find({"OMPI_COMM_WORLD_SIZE": "2"}).settings()["MPI4PY_LIBMPI"].split(":")
    assert path.index("/opt/homebrew/lib/libmpi.40.dylib") < path.index("")
