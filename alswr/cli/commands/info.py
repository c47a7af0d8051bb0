from typing import Annotated

import alswr
from alswr.cli.common import Reading, Running, RunOptions, flags, started
from alswr.io.options import ReadOptions
from alswr.models.als.options import PlanOptions
from alswr.parallel.options import LinkOptions


def info(
    source: str,
    /,
    *,
    planning: Annotated[PlanOptions, flags("Planning a job")] = PlanOptions(),
    network: Annotated[LinkOptions, flags("Planning a job")] = LinkOptions(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Show the size of an input, or a model's size and settings.

    Example: alswr info ratings.csv --plan --ranks 16 --factors 128 --link 10Gbit

    Args:
        source: A model file; or a file, folder, glob or URL of user, item[, value[, time]] rows.
    """
    with started(running) as run:
        from alswr.parallel.memory import readable_bytes

        facts = run.call(alswr.info, source, planning, network, reading)
        if not run.json:
            facts |= {"parts": ", ".join(facts["parts"])} if "parts" in facts else {}
            facts = {k: v for k, v in facts.items() if v is not None and not isinstance(v, list)}
            for name, value in facts.pop("plan", {}).items():
                if name.startswith(("memory", "traffic", "link")):
                    value = readable_bytes(value)
                elif name == "efficiency":
                    value = f"{value:.0%}"
                elif name.startswith("seconds"):
                    value = float(f"{value:.2g}")
                facts[name] = "no number fits" if value is None else value
        run.print_facts(facts)
