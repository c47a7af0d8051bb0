from typing import Annotated

import alswr
from alswr.cli.common import Running, RunOptions, Writing, flags, started
from alswr.errors import InputError
from alswr.io.options import WriteOptions
from alswr.serving.search.options import ConnectOptions, IndexOptions


def index(
    model: str,
    /,
    *,
    to: str,
    options: Annotated[IndexOptions, flags("Documents")] = IndexOptions(),
    connecting: Annotated[ConnectOptions, flags("Connecting", 2)] = ConnectOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Put a model's items in Solr or OpenSearch, where `search` can query them.

    The old documents serve until all the new ones are in. For a password, set
    `ALSWR_SEARCH_LOGIN` to USER:PASSWORD.

    Example: alswr index model.h5 --to http://localhost:8983/solr/films --items films.csv

    Args:
        model: A model from cooccur or hybrid, or one of factors, whose nearest items are indexed.
        to: http(s)://HOST/solr/NAME for Solr, http(s)://HOST/NAME for OpenSearch, or a file for
            the documents, such as documents.jsonl.
    """
    with started(running) as run:
        if run.json and to == "-":
            raise InputError("--json takes standard output, so --to must be a URL or a file")
        facts = run.call(alswr.index, model, to, options, connecting, writing)
        if run.json:
            run.print_json(facts)
