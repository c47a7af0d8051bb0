import alswr
from alswr.cli.common import Running, RunOptions, started


def doctor(*, running: Running = RunOptions()) -> None:
    """Check MPI, threads, vector instructions, the kernel cache and the speeds that plans use.

    Start it as you would start a job. Example: srun --mpi=pmi2 alswr doctor
    """
    with started(running) as run:
        from alswr.parallel.memory import readable_bytes

        facts = run.call(alswr.doctor)
        if run.json:
            run.print_json(facts)
            return
        advice = facts.pop("advice") or ["Nothing to mend."]
        facts["memory_per_rank"] = readable_bytes(facts["memory_per_rank"])
        facts["link_timeout"] = f"{facts['link_timeout']:g} s"
        seconds = facts.pop("solving_seconds")
        facts["solving"] = (
            f"{seconds['gram'] * 1e9:.2f} ns for a cycle of work, "
            f"{seconds['miss'] * 1e9:.0f} ns for a vector out of cache"
        )
        if speed := facts.pop("exchange_bytes_per_second", None):
            facts["exchange"] = f"{readable_bytes(speed)}/s into each rank"
            facts["latency"] = f"{facts.pop('latency_seconds') * 1e6:,.0f} µs"
        run.print_facts({name: own or "none" for name, own in facts.items()})
        if run.group.is_root:
            print("", *advice, sep="\n")
