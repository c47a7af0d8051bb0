"""Waiting for, and killing, the processes that a benchmark started."""

import time
from contextlib import suppress

import psutil

PATIENCE_SECONDS = 120


def wait_until(condition, seconds=PATIENCE_SECONDS, failure="waited in vain", pause=0.02):
    """The condition's first true result. The first start may have to compile kernels."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, failure
        time.sleep(pause)
    return result


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def ranks_among(family):
    found = []
    for member in family:
        with suppress(psutil.NoSuchProcess):
            found += [member] * member.name().startswith("python")
    return found


def kill_and_wait(job, family, victim=None):
    """Kills one of the job's descendants, or else the job and them all. No rank may outlive it."""
    ranks = ranks_among(family)
    for member in [victim] if victim else [*family, job]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    job.wait(PATIENCE_SECONDS)
    wait_until(lambda: not any(map(is_alive, ranks)), failure="a rank outlived its job")
