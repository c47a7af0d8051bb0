"""Opens any input as a source."""

import os
from typing import Any

from alswr.errors import import_extra
from alswr.io.formats.base import Request
from alswr.io.memory import open_memory
from alswr.io.options import DATABASE
from alswr.io.places import is_database
from alswr.io.source import Source
from alswr.needs import meet
from alswr.parallel.group import Group


def open_source(group: Group, data: Any, request: Request) -> Source:
    """Collective. Open a database, files or data in memory, and look at the first rows."""
    from alswr.io.parts import open_files

    if is_database(data):
        import_extra("sqlalchemy", "sql")
        from alswr.io.sql.reading import open_database

        meet(request.options, DATABASE)
        return open_database(group, data, request.options)
    if isinstance(data, str | os.PathLike):
        return open_files(group, data, request)
    return open_memory(group, data)
