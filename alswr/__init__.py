"""An MPI-parallel recommender engine: ALS-WR, cooccurrence and exact top-K neighbours.

The functions have the commands' names and options. Each is loaded on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from alswr.errors import AlswrError, InputError

if TYPE_CHECKING:
    from alswr.api.cluster import cluster
    from alswr.api.cooccur import cooccur
    from alswr.api.demo import demo
    from alswr.api.doctor import doctor
    from alswr.api.evaluate import evaluate
    from alswr.api.explain import explain
    from alswr.api.export import export
    from alswr.api.fold_in import fold_in
    from alswr.api.generate import generate
    from alswr.api.hybrid import hybrid
    from alswr.api.index import index
    from alswr.api.info import info
    from alswr.api.load import load
    from alswr.api.predict import predict
    from alswr.api.recommend import recommend
    from alswr.api.search import search
    from alswr.api.serve import serve
    from alswr.api.similar import similar
    from alswr.api.split import split
    from alswr.api.svd import svd
    from alswr.api.train import train
    from alswr.api.tune import tune
    from alswr.inputs import Part
    from alswr.models.base import Model
    from alswr.models.registry import register
    from alswr.ranking.scorer import Scorer

__all__ = [
    "AlswrError",
    "InputError",
    "Model",
    "Part",
    "Scorer",
    "cluster",
    "cooccur",
    "demo",
    "doctor",
    "evaluate",
    "explain",
    "export",
    "fold_in",
    "generate",
    "hybrid",
    "index",
    "info",
    "load",
    "predict",
    "recommend",
    "register",
    "search",
    "serve",
    "similar",
    "split",
    "svd",
    "train",
    "tune",
]
_HOMES = {
    "Model": "models.base",
    "Part": "inputs",
    "Scorer": "ranking.scorer",
    "register": "models.registry",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'alswr' has no attribute {name!r}")
    return getattr(importlib.import_module(f"alswr.{_HOMES.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
