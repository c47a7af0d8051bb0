import json
from typing import Annotated

from alswr.cli.common import (
    Out,
    Reading,
    Running,
    RunOptions,
    Writing,
    flags,
    print_json,
    started,
    table_writer,
)
from alswr.io.options import ReadOptions, WriteOptions
from alswr.ranking.options import RuleOptions
from alswr.serving.search.options import ConnectOptions, SearchOptions


def search(
    url: str,
    /,
    *,
    output: Out = None,
    options: Annotated[SearchOptions, flags("Lists")] = SearchOptions(),
    rules: Annotated[RuleOptions, flags("Rules on the indexed details", 2)] = RuleOptions(),
    connecting: Annotated[ConnectOptions, flags("Connecting", 3)] = ConnectOptions(),
    reading: Reading = ReadOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """List the best items for a fresh history, from Solr or OpenSearch.

    Example: alswr search http://localhost:8983/solr/films --history today.csv --filter genres=Drama

    Args:
        url: Where `index` put the items.
    """
    with started(running) as group:
        from alswr.api.search import search_frames
        from alswr.parallel.frames import gather_frame
        from alswr.serving.search.choice import engine_at
        from alswr.serving.search.searcher import Served

        inputs = [options.history, *(source.partition("=")[2] for source in options.also or ())]
        write = table_writer(group, running, output, writing, [*inputs, reading])
        with group.agreed():
            served = Served(engine_at(url, connecting))
        frames = search_frames(group, served, options, rules, reading)
        if options.show_query and output in (None, "-") and not running.json:
            for request in gather_frame(group, next(frames)).iter_rows(named=True):
                print_json(group, {**request, "body": json.loads(request["body"])})
        else:
            write(frames)
