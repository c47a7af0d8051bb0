import os
import time
from dataclasses import dataclass
from typing import Any

from alswr.api.arguments import OnModel, refuse_given
from alswr.api.load import as_model
from alswr.calls import Call, function_of
from alswr.datasets.origin import with_origins
from alswr.inputs import Place
from alswr.io.options import WriteOptions
from alswr.io.output import open_output
from alswr.io.places import scheme, shown
from alswr.parallel.options import RankOptions
from alswr.serving.search.choice import engine_at
from alswr.serving.search.documents import Documents
from alswr.serving.search.options import ConnectOptions, IndexOptions
from alswr.serving.search.publishing import publish


@dataclass(frozen=True, eq=False, repr=False)
class Index(Call, IndexOptions, ConnectOptions, WriteOptions, RankOptions, OnModel):
    to: Place
    """The URL of a Solr core or an OpenSearch index, or a file for the documents."""


@function_of(Index)
def index(call: Index) -> dict[str, Any]:
    """Put one document for each item in a search engine. The result is what --json prints."""
    model, to = as_model(call.model, call), os.fspath(call.to)
    group, started = model.group, time.perf_counter()
    if scheme(to) in ("http", "https"):
        refuse_given(call.part(WriteOptions), "is for a file of documents, not for a server")
        with group.agreed():
            engine = engine_at(to, call.part(ConnectOptions))
            if group.is_root:
                engine.check_version()
                engine.check_ours()
        documents = Documents.of(model, call.items)
        publish(group, engine, documents, call.connections)
        group.say(f"{engine.title} serves {model.items.total:,} items at {shown(to)}")
    else:
        for unused in call.part(ConnectOptions), IndexOptions(connections=call.connections):
            refuse_given(unused, "is for a server, not for a file of documents")
        inputs = with_origins([call.model, model, call.items])
        output = open_output(group, to, call.part(WriteOptions), inputs)
        documents = Documents.of(model, call.items)
        output.write(documents.block(*span) for span in documents.batches() or [(0, 0)])
        group.say(f"Wrote {model.items.total:,} documents to {shown(to)}")
    manifest = documents.manifest
    return {
        "documents": manifest.items,
        "seconds": time.perf_counter() - started,
        "scale": manifest.scale,
        "actions": {name: action.field for name, action in manifest.actions.items()},
        "details": manifest.details,
        "left_out": list(documents.left_out),
    }
