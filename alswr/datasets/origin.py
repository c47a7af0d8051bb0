"""The database tables that a model was trained on, so that its results never replace them."""

import re
from collections.abc import Iterable
from typing import Any

from alswr.io.options import ReadOptions
from alswr.io.places import is_database, shown

Origin = dict[str, Any]

_QUOTED_TEXT = re.compile(r"'(?:[^']|'')*'")


def origin_of(sources: Iterable[Any], reading: ReadOptions) -> Origin | None:
    """Without passwords, and without a query's literals, which may hold secrets too."""
    urls = [shown(source) for source in sources if is_database(source)]
    tables = reading.table or _QUOTED_TEXT.sub("''", reading.query or "")
    return {"databases": urls, "tables": tables} if urls else None


def as_inputs(origin: Origin | None) -> list[object]:
    """In the form that `open_output` checks against."""
    return [*origin["databases"], ReadOptions(table=origin["tables"])] if origin else []
