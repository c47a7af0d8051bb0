"""Looks at how a job is set up, and at what would slow it down."""

import os
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from alswr.kernels.compiling import cache_folder
from alswr.kernels.shape import SHAPE
from alswr.parallel.cores import Allowance, allowed_cores
from alswr.parallel.group import Group
from alswr.parallel.launcher import Launcher, mpi_library
from alswr.parallel.link import measure_link
from alswr.parallel.memory import memory_per_rank
from alswr.parallel.watchdog import timeout_seconds

_SLOW_BYTES_PER_SECOND = 150e6  # just above what gigabit Ethernet carries
_PACKAGES = ("mpi4py", "numba", "numpy", "polars")


def check_up(group: Group) -> dict[str, Any]:
    """Collective. Describe the ranks, hosts and libraries, with advice on their setup."""
    folder, launcher, allowance = cache_folder(), Launcher.find(), Allowance.here()
    ranks = group.gather_all(
        {
            "host": os.uname().nodename,
            "threads": group.threads.count,
            "vector_instructions": SHAPE.name,
            "kernel_cache": folder and str(folder),
            "versions": {name: version(name) for name in _PACKAGES},
        }
    )
    facts = {
        "mpi_library": group.broadcast(mpi_library()),
        "launcher": launcher and launcher.name,
        "ranks": group.size,
        "ranks_per_host": dict(Counter(rank["host"] for rank in ranks)),
        **{name: own for name, own in ranks[0].items() if name != "host"},
        "memory_per_rank": round(memory_per_rank(group)),
        "link_timeout": timeout_seconds(),
        **_exchange_speed(group),
    }
    on_host = group.gather_on_host((allowance, group.threads.count))
    own = list(_host_advice([a for a, _ in on_host], sum(threads for _, threads in on_host)))
    advice = [line for lines in group.gather_all(own) for line in lines]
    return {**facts, "advice": list(dict.fromkeys([*advice, *_job_advice(facts, ranks)]))}


def _exchange_speed(group: Group) -> dict[str, float]:
    if group.size == 1:
        return {}
    link = measure_link(group)
    return {
        "exchange_bytes_per_second": link.bytes_per_second,
        "latency_seconds": link.latency_seconds,
    }


def _host_advice(allowances: list[Allowance], threads: int) -> Iterator[str]:
    host = os.uname().nodename
    reachable = len(frozenset().union(*(own.cores for own in allowances)))
    cores = max(1, min(reachable, sum(quota.amount for quota in {a.quota for a in allowances})))
    if threads > cores:
        yield f"{host} runs {threads} threads on {cores:g} cores: lower the ranks or --threads."
    elif threads + 1 <= cores:
        yield f"{host} uses {threads} of its {cores:g} cores: raise the ranks or --threads."
    elif reachable < len(allowed_cores(os.getppid())):
        yield (
            f"The ranks on {host} are bound to {reachable} of its cores. If that is not meant, "
            "add --bind-to none to mpirun, or --cpus-per-task to srun."
        )


def _job_advice(facts: dict[str, Any], ranks: list[dict[str, Any]]) -> Iterator[str]:
    if facts["mpi_library"] is None:
        yield "No MPI library was found. One host needs none; for more, `pip install mpich`."
    if any(rank["kernel_cache"] is None for rank in ranks):
        yield "Every run compiles the kernels again: set ALSWR_CACHE_DIR to a writable folder."
    for name, remedy in {
        "threads": "ranks get equal work, so the others wait for the one with the fewest",
        "vector_instructions": "the others wait for the slowest, so choose hosts of one kind",
        "versions": "install the same environment on every host",
    }.items():
        if any(rank[name] != ranks[0][name] for rank in ranks):
            yield f"The ranks differ in {name.replace('_', ' ')}: {remedy}."
    is_slow = facts.get("exchange_bytes_per_second", np.inf) < _SLOW_BYTES_PER_SECOND
    if is_slow and len(facts["ranks_per_host"]) > 1:
        yield (
            "The exchange is slow. If the hosts have a fast network, choose your site's own MPI "
            "with MPI4PY_LIBMPI=/path/to/libmpi.so. Otherwise run one rank on each host."
        )
