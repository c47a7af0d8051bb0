import os
import time
from typing import Any

from alswr.api.load import as_model
from alswr.io.options import WriteOptions
from alswr.io.output import open_output
from alswr.io.places import scheme, shown
from alswr.serving.search.choice import engine_at
from alswr.serving.search.documents import Documents
from alswr.serving.search.options import ConnectOptions, IndexOptions
from alswr.serving.search.publishing import publish
from alswr.settings import from_keywords


def index(
    model: Any, to: Any, *, comm: Any = None, threads: int | None = None, **options: Any
) -> dict[str, Any]:
    """Put one document for each item in Solr or OpenSearch, or in a file.

    `model` is a path, or a model, which keeps its own ranks. The options are those of
    `alswr index`, and the result is what its --json prints.
    """
    settings = from_keywords(options, IndexOptions, ConnectOptions, WriteOptions)
    return index_model(as_model(model, comm, threads), model, os.fspath(to), *settings)


def index_model(
    model: Any,
    source: Any,
    to: str,
    options: IndexOptions,
    connecting: ConnectOptions,
    writing: WriteOptions,
) -> dict[str, Any]:
    """Collective. `source` is where the model came from, which must not be overwritten."""
    group, started = model.group, time.perf_counter()
    if scheme(to) in ("http", "https"):
        with group.agreed():
            engine = engine_at(to, connecting)
            if group.is_root:
                engine.check_ours()
        documents = Documents.of(model, options.items)
        publish(group, engine, documents, options.connections)
        group.say(f"{engine.title} serves {model.items.total:,} items at {shown(to)}")
    else:
        output = open_output(group, to, writing, [source, options.items])
        documents = Documents.of(model, options.items)
        output.write(documents.block(*span) for span in documents.batches() or [(0, 0)])
        group.say(f"Wrote {model.items.total:,} documents to {shown(to)}")
    manifest = documents.manifest
    return {
        "documents": manifest.items,
        "seconds": time.perf_counter() - started,
        "scale": manifest.scale,
        "actions": {name: action.field for name, action in manifest.actions.items()},
        "details": manifest.details,
    }
