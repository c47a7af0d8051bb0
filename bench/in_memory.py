"""What the benchmarks of `svd` and `cluster` share: peers at their best, and calls on ranks.

    python -m bench.in_memory MODULE FUNCTION

runs a job of `efficiency_rows` on the ranks that it is started on.
"""

import importlib
import json
import os
import sys

from bench.common import best_seconds, run_python

WARM_UP_ROWS = 5000
"""Spark's jobs, which run in a process of their own, get as many as alswr."""
_SLOWING = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def with_best_blas(module):
    """Start again without any variables that pin NumPy's and SciPy's BLAS to an older CPU."""
    if any(name in os.environ for name in _SLOWING):
        free = {name: value for name, value in os.environ.items() if name not in _SLOWING}
        os.execve(sys.executable, [sys.executable, "-m", module, *sys.argv[1:]], free)


def efficiency_rows(module, jobs):
    """`jobs` names functions of the module that take a communicator, and give the call to time."""
    for title, name in jobs.items():
        one, two = (
            run_python("-m", "bench.in_memory", module, name, ranks=n).facts for n in (1, 2)
        )
        yield title, one, two, f"{one / two / 2:.0%}"


def main(module, name):
    from mpi4py import MPI

    call = getattr(importlib.import_module(module), name)(MPI.COMM_WORLD)
    seconds = best_seconds(call)
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
