"""An MPI-parallel recommender engine: ALS-WR, cooccurrence and exact top-K neighbours.

The functions have the commands' names and options. Each is loaded on first use.
"""

import importlib
import importlib.util
from typing import Any

from alswr.errors import AlswrError, InputError

__all__ = ["AlswrError", "InputError"]


def __getattr__(name: str) -> Any:
    if name == "Part":
        return importlib.import_module("alswr.io.memory").Part
    if name.startswith("_") or importlib.util.find_spec(f"alswr.api.{name}") is None:
        raise AttributeError(f"module 'alswr' has no attribute {name!r}")
    return getattr(importlib.import_module(f"alswr.api.{name}"), name)
