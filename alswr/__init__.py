"""An MPI-parallel recommender engine: ALS-WR, cooccurrence and exact top-K neighbours.

The functions have the commands' names and options. Each is loaded on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from alswr.errors import AlswrError, InputError

if TYPE_CHECKING:
    from alswr.api.cooccur import cooccur
    from alswr.api.demo import demo
    from alswr.api.doctor import doctor
    from alswr.api.evaluate import evaluate
    from alswr.api.explain import explain
    from alswr.api.export import export
    from alswr.api.fold_in import fold_in
    from alswr.api.generate import generate
    from alswr.api.index import index
    from alswr.api.info import info
    from alswr.api.load import load
    from alswr.api.predict import predict
    from alswr.api.recommend import recommend
    from alswr.api.search import search
    from alswr.api.similar import similar
    from alswr.api.split import split
    from alswr.api.train import train
    from alswr.api.tune import tune
    from alswr.io.memory import Part

__all__ = [
    "AlswrError",
    "InputError",
    "Part",
    "cooccur",
    "demo",
    "doctor",
    "evaluate",
    "explain",
    "export",
    "fold_in",
    "generate",
    "index",
    "info",
    "load",
    "predict",
    "recommend",
    "search",
    "similar",
    "split",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'alswr' has no attribute {name!r}")
    module = "alswr.io.memory" if name == "Part" else f"alswr.api.{name}"
    return getattr(importlib.import_module(module), name)


def __dir__() -> list[str]:
    return __all__
