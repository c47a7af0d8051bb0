from alswr.cli.common import Reading, Running, RunOptions, print_facts, started
from alswr.options.reading import ReadOptions


def info(
    source: str, /, *, reading: Reading = ReadOptions(), running: Running = RunOptions()
) -> None:
    """Show the size of an input, or a model's size and settings.

    Example: alswr info ratings.csv

    Args:
        source: A model file; or a file, folder, glob or URL of user, item[, value[, time]] rows.
    """
    with started(running) as group:
        from alswr.api.info import describe

        facts = describe(group, source, reading)
        if not running.json:
            facts = {k: v for k, v in facts.items() if v is not None and not isinstance(v, list)}
        print_facts(group, running, facts)
