"""The files and tables that a model was trained on, so that its results never replace them."""

import re
from collections.abc import Iterable
from typing import Any

from alswr.inputs import FittedModel
from alswr.io.options import ReadOptions
from alswr.io.overwriting import TrainingFiles, digests_of
from alswr.io.places import is_database, shown
from alswr.parallel.group import Group

Origin = dict[str, Any]

_QUOTED_TEXT = re.compile(r"'(?:[^']|'')*'")


def origin_of(group: Group, sources: Iterable[Any], reading: ReadOptions) -> Origin | None:
    """Collective. Models are shared, so it has no passwords, no query's literals and no paths."""
    sources = list(sources)
    with group.agreed():
        files = sorted(digests_of(sources)) if group.is_root else []
    files, urls = group.broadcast(files), [shown(own) for own in sources if is_database(own)]
    tables = reading.table or _QUOTED_TEXT.sub("''", reading.query or "")
    return {"databases": urls, "tables": tables, "files": files} if urls or files else None


def joined(first: Origin | None, second: Origin | None) -> Origin | None:
    """Of a model that has learnt from both."""
    if not first or not second:
        return first or second
    both = {n: sorted({*first.get(n, ()), *second.get(n, ())}) for n in ("databases", "files")}
    tables = dict.fromkeys([*first["tables"].split("\n"), *second["tables"].split("\n")])
    return both | {"tables": "\n".join(filter(None, tables))}


def with_origins(inputs: Iterable[object]) -> list[object]:
    """The inputs, and what any model among them was trained on, as `open_output` takes them."""
    found = list(inputs)
    origins = [getattr(own, "origin", None) for own in found if isinstance(own, FittedModel)]
    for origin in filter(None, origins):
        found += [*origin["databases"], ReadOptions(table=origin["tables"])]
        found.append(TrainingFiles(origin.get("files", ())))
    return found
