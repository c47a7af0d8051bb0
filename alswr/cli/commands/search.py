import json
from typing import Annotated

import alswr
from alswr.cli.common import Out, Reading, Running, RunOptions, Writing, flags, started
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
    with started(running) as run:
        from alswr.parallel.frames import gather_frame

        settings = options, rules, connecting, reading, writing
        if options.show_query and output in (None, "-") and not run.json:
            requests = gather_frame(run.group, run.call(alswr.search, url, *settings))
            for request in requests.iter_rows(named=True):
                run.print_json({**request, "body": json.loads(request["body"])})
        else:
            run.table(alswr.search, url, *settings, output=output)
