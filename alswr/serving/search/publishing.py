"""Puts documents in an engine so that a run which fails leaves the old ones serving."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from alswr import progress
from alswr.errors import AlswrError, InputError
from alswr.parallel.group import Group
from alswr.serving.search.documents import Documents
from alswr.serving.search.engine import Engine


def publish(group: Group, engine: Engine, documents: Documents, connections: int) -> None:
    """Collective. Every rank loads its own documents, and the root does the rest."""
    manifest = documents.manifest
    try:
        with group.agreed():
            if group.is_root:
                engine.prepare(manifest)
        with group.agreed():
            _load(engine, documents, connections)
        with group.agreed():
            if group.is_root:
                if (count := engine.count(manifest.build)) != manifest.items:
                    raise InputError(
                        f"{engine.connection.shown} holds {count:,} of the {manifest.items:,} "
                        "documents sent, so they are not served; is another run writing to it?"
                    )
                engine.check_ours()
    except BaseException:
        if group.is_root:
            with suppress(AlswrError):  # the next run that succeeds deletes what is left
                engine.discard(manifest.build)
        raise
    # A swap whose answer is lost may have happened, so from here on nothing is discarded.
    with group.agreed():
        if group.is_root:
            engine.swap(manifest)


def _load(engine: Engine, documents: Documents, connections: int) -> None:
    def load(span: tuple[int, int]) -> int:
        engine.load(documents.manifest.build, documents.block(*span))
        return span[1] - span[0]

    # Leaving the pool waits for the batches under way, which would revive a discarded index.
    with (
        progress.task("Indexing", len(documents.plain)) as advance,
        ThreadPoolExecutor(connections) as pool,
    ):
        for count in pool.map(load, documents.batches()):
            advance(count)
