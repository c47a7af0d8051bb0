from typing import TYPE_CHECKING

from alswr.cli.common import RunOptions, started
from alswr.compat.mahout.flags import Flags, Parser
from alswr.compat.mahout.parsing import parse

if TYPE_CHECKING:
    from alswr.parallel.group import Group


def mahout(job: str, /, *flags: str) -> None:
    """Run one of Mahout's item-based jobs, with Mahout's own flags and files.

    Example: alswr mahout recommenditembased -i ratings.txt -o output -s SIMILARITY_COSINE

    Args:
        job: recommenditembased, itemsimilarity, spark-itemsimilarity or spark-rowsimilarity.
        flags: As Mahout takes them. `alswr mahout JOB --help` lists them.
    """
    parser = Parser(job)
    given = parse(parser, job, flags)
    running = RunOptions(threads=given.threads, quiet=given.quiet, verbose=given.verbose)
    with started(running) as run:
        if not given.help:
            run_job(run.group, job, given)
        elif run.group.is_root:
            parser.print_help()


def run_job(group: Group, job: str, flags: Flags) -> None:
    """Collective. Run the job of that name."""
    from alswr.compat.mahout import hadoop, spark

    for note in flags.notes:
        group.say(note)
    getattr(spark if job.startswith("spark-") else hadoop, job.replace("-", "_"))(group, flags)
